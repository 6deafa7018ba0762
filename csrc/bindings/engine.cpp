// The inference engine's Program: kernel calls that are converted and checked once, as they are
// recorded, and then replayed for each image without Python. Python keeps the tensors alive.
#include "bindings/engine.h"

#include <pybind11/numpy.h>

#include <cfloat>
#include <functional>
#include <string>

#include "bindings/arguments.h"
#include "core/require.h"

namespace dn::bindings {
namespace {

using namespace check;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
T converted(py::handle value) {
    tensors_device = -1;
    T result{};
    convert(value, result);
    return result;
}

Launch on_threads(int threads) {
    require(threads > 0, "a kernel needs at least one thread");
    Launch launch{};
    launch.threads = threads;
    launch.device = -1;
    return launch;
}

// Never a denormal number, which the kernels take for 0.
float just_under(float score) { return score * (1 - FLT_EPSILON) - FLT_MIN; }

bool is_image(const View& view) { return view && view.dtype == Dtype::f32 && view.n == 1; }

void check_max_pool(const Launch& launch, const View& x, const PoolShape& shape, const View& y) {
    REQUIRE(is_image(x) && is_image(y));
    Source plain{};
    plain.values = x;
    maxpool_forward(launch, plain, shape, y, {});
}

void check_conv(const FoldedConv& conv) {
    const ConvShape& shape = conv.shape;
    REQUIRE(is_dense_f32(conv.weights) && conv.weights.h == conv.weights.w);
    REQUIRE(conv.gains.size == conv.filters() && conv.biases.size == conv.filters());
    REQUIRE(shape.stride_y > 0 && shape.stride_x > 0 && shape.pad >= 0 && shape.dilation > 0);
    REQUIRE(shape.groups > 0 && conv.filters() % shape.groups == 0);
    REQUIRE(conv.activation >= Activation::linear && conv.activation < Activation::count);
    REQUIRE(conv.height > 0 && conv.width > 0 && conv.output_height() > 0 && conv.output_width() > 0);
}

template <class T>
py::array_t<T> as_array(std::vector<T>&& values) {
    auto* owned = new std::vector<T>(std::move(values));
    const py::capsule owner(owned, [](void* vector) { delete static_cast<std::vector<T>*>(vector); });
    return py::array_t<T>(owned->size(), owned->data(), owner);
}

// One thread at a time may use a Program.
class Program {
  public:
    Program(const Kernels& target, const EngineKernels& own, const View& image) : kernels(target), engine(own), input(image) {
        REQUIRE(is_image(input) && is_dense_f32(input));
    }

    void add(const std::string& name, const py::tuple& values) {
#define DN_RECORD(kernel) \
    if (name == #kernel) return record(check::kernel, kernels.kernel, values, false);
        DN_RECORD(store)
        DN_RECORD(multiply)
        DN_RECORD(activate_forward)
        DN_RECORD(avgpool_forward)
        DN_RECORD(upsample_forward)
        DN_RECORD(reorg_forward)
        DN_RECORD(reorg3d_forward)
#undef DN_RECORD
        if (name == "max_pool") return record(check_max_pool, engine.max_pool, values, true);
        require(name == "convolve", "a program cannot hold this kernel");
        append(true, [this, conv = bound_conv(values)](const Launch& launch) { convolve(launch, conv, nullptr); });
    }

    // `tower` has the convolutions that only this head reads, and that its cells' bounds do not need.
    void add_head(const py::tuple& value, const py::list& tower) {
        const auto head = converted<HeadOutput>(value);
        REQUIRE(head.kind >= HeadKind::yolo && head.kind < HeadKind::count && head.classes > 0);
        REQUIRE(is_image(head.x));
        if (head.kind == HeadKind::anchor_free) {
            REQUIRE(head.anchor_free.classes == head.classes && head.anchor_free.bins >= 0 && head.x.c == head.anchor_free.channels());
        } else {
            REQUIRE(head.x.c == head.mask.size * head.slot_length());
            REQUIRE(head.anchors.size >= 2 * (head.kind == HeadKind::region ? head.mask.size : 1));
        }
        heads.push_back({head, {}, std::vector<float>(head.kind == HeadKind::anchor_free ? head.x.pixels() : 0)});
        for (const py::handle values : tower) {
            const BoundConv conv = bound_conv(values.cast<py::tuple>());
            REQUIRE(head.kind == HeadKind::anchor_free && conv.views.y.h == head.x.h && conv.views.y.w == head.x.w);
            heads.back().tower.push_back(conv);
        }
    }

    void fit(int threads, const py::buffer& pixels, int width, int height) {
        const py::buffer_info array = pixels.request();
        REQUIRE(array.item_type_is_equivalent_to<uint8_t>() && array.ndim == 3 && array.size > 0 && array.shape[2] == input.c);
        REQUIRE(array.shape[0] <= INT32_MAX / 4 && array.shape[1] <= INT32_MAX / 4);
        REQUIRE(width > 0 && width <= input.w && height > 0 && height <= input.h);
        const ByteImage image{static_cast<const uint8_t*>(array.ptr), int(array.shape[0]), int(array.shape[1]), input.c,
                              array.strides[0], array.strides[1], array.strides[2]};
        const Launch launch = on_threads(threads);
        const py::gil_scoped_release unlocked;
        engine.fit_image(launch, image, width, height, input);
    }

    // Unless `whole`, the heads' towers are left for `candidates`, which runs them only where a score may pass.
    void run(int threads, bool whole) {
        const Launch launch = on_threads(threads);
        const py::gil_scoped_release unlocked;
        make_scratch(threads);
        for (const Stretch& stretch : stretches) {
            const auto work = [&] {
                for (const Step& step : stretch.steps) step(launch);
            };
            if (stretch.in_team)
                engine.with_team(launch, work);
            else
                work();
        }
        if (whole) run_towers(launch, nullptr);
        is_whole = whole;
    }

    py::tuple candidates(int threads, float thresh, bool by_objectness) {
        const Launch launch = on_threads(threads);
        Candidates found;
        {
            const py::gil_scoped_release unlocked;
            make_scratch(threads);
            // The best score is wanted even if it is under the threshold. It takes a second look
            // only if a cell that was passed over may hold a better one.
            const float floor = least(thresh, just_under(bound_cells()));
            found = scan(launch, floor, thresh, by_objectness);
            if (found.best_score <= floor && !heads.empty() && !heads[0].bounds.empty()) found = scan(launch, just_under(found.best_score), thresh, by_objectness);
        }
        return py::make_tuple(as_array(std::move(found.boxes)), as_array(std::move(found.scores)), as_array(std::move(found.classes)),
                              py::make_tuple(found.best_score, found.best_class));
    }

  private:
    using Step = std::function<void(const Launch&)>;

    // Consecutive steps of the engine's own kernels, or of the training kernels, which start their own threads.
    struct Stretch {
        bool in_team;
        std::vector<Step> steps;
    };

    struct BoundConv {
        std::shared_ptr<PackedConv> packed;
        ConvViews views;
    };

    struct Head {
        HeadOutput output;
        std::vector<BoundConv> tower;
        std::vector<float> bounds;  // of an anchor-free head's cells
    };

    // Returns the highest bound.
    float bound_cells() {
        float highest = 0;
        for (Head& head : heads) {
            if (!head.bounds.empty()) engine.bound_cells(head.output, head.bounds.data());
            for (const float bound : head.bounds) highest = bound > highest ? bound : highest;
        }
        return highest;
    }

    Candidates scan(const Launch& launch, float floor, float thresh, bool by_objectness) {
        if (!is_whole) run_towers(launch, &floor);
        Candidates found;
        for (const Head& head : heads) engine.add_candidates(head.output, head.bounds.data(), floor, thresh, by_objectness, found);
        return found;
    }

    // At the cells whose bounds are over the floor, or without one at all cells.
    void run_towers(const Launch& launch, const float* floor) {
        if (std::all_of(heads.begin(), heads.end(), [](const Head& head) { return head.tower.empty(); })) return;
        engine.with_team(launch, [&] {
            for (const Head& head : heads) {
                const View& x = head.output.x;
                std::vector<Wanted> wanted(1, {x.h, x.w});  // of each convolution, from the last back
                for (size_t cell = 0; cell < head.bounds.size(); ++cell)
                    if (!floor || !(head.bounds[cell] <= *floor)) wanted[0].add(int(cell / x.w), int(cell % x.w));
                for (auto conv = head.tower.rbegin(); conv != head.tower.rend(); ++conv) wanted.push_back(conv->packed->size > 1 ? wanted.back().grown() : wanted.back());
                for (size_t i = 0; i < head.tower.size(); ++i) convolve(launch, head.tower[i], &wanted[head.tower.size() - 1 - i]);
            }
        });
    }

    void convolve(const Launch& launch, const BoundConv& conv, const Wanted* wanted) {
        conv.packed->run(launch, conv.views, {scratch[0].floats, zeros.data()}, wanted);
    }

    void append(bool in_team, Step step) {
        if (stretches.empty() || stretches.back().in_team != in_team) stretches.push_back({in_team, {}});
        stretches.back().steps.push_back(std::move(step));
    }

    template <class... Parameters>
    void record(void (*check)(const Launch&, Parameters...), void (*kernel)(const Launch&, Parameters...), const py::tuple& values, bool in_team) {
        require(values.size() == sizeof...(Parameters), "wrong number of kernel arguments");
        std::tuple<std::decay_t<Parameters>...> arguments{};
        size_t next = 0;
        std::apply([&](auto&... argument) { ((argument = converted<std::decay_t<decltype(argument)>>(values[next++])), ...); }, arguments);
        std::apply([&](const auto&... argument) { check(on_threads(1), argument...); }, arguments);
        append(in_team, [=](const Launch& launch) { std::apply([&](const auto&... argument) { kernel(launch, argument...); }, arguments); });
    }

    BoundConv bound_conv(const py::tuple& values) {
        require(values.size() == 5, "wrong number of kernel arguments");
        const auto conv = values[0].cast<std::shared_ptr<PackedConv>>();
        const auto views = converted<ConvViews>(values[py::slice(1, 5, 1)].cast<py::tuple>());
        const auto& [x, coarse, residual, y] = views;
        REQUIRE(conv && is_image(x) && x.h == conv->input_height && x.w == conv->input_width && x.c == conv->channels);
        REQUIRE(is_image(y) && y.h == conv->height && y.w == conv->width && y.c == conv->filters);
        REQUIRE(!residual || (is_image(residual) && same_shape(residual, y)));
        if (coarse) {
            REQUIRE(conv->size == 1 && conv->shape.pad == 0 && conv->shape.stride_y * conv->shape.stride_x * conv->shape.groups == 1 && y.c > 1);
            REQUIRE(is_image(coarse) && coarse.c == y.c && y.w % coarse.w == 0 && y.h == y.w / coarse.w * coarse.h);
        }
        convolutions.push_back(conv);
        scratch_threads = 0;
        zeros.resize(most<size_t>(zeros.size(), x.w * x.stride));
        return {conv, views};
    }

    void make_scratch(int threads) {
        if (threads == scratch_threads) return;
        int64_t floats = 0;
        for (const auto& conv : convolutions) floats = most(floats, conv->scratch_floats(threads));
        scratch.resize(ceil_div(floats, 16) + 1);
        scratch_threads = threads;
    }

    struct alignas(64) CacheLine {
        float floats[16];
    };

    const Kernels kernels;
    const EngineKernels engine;
    const View input;
    std::vector<Stretch> stretches;
    std::vector<std::shared_ptr<PackedConv>> convolutions;
    std::vector<Head> heads;
    std::vector<CacheLine> scratch;
    std::vector<float> zeros;
    int scratch_threads = 0;
    bool is_whole = false;  // the last run
};

}  // namespace

void add_engine_classes(py::module_& module) {
    py::class_<PackedConv, std::shared_ptr<PackedConv>>(module, "PackedConv", py::module_local());
    py::class_<Program>(module, "Program", py::module_local())
        .def("add", &Program::add)
        .def("add_head", &Program::add_head)
        .def("fit", &Program::fit)
        .def("run", &Program::run)
        .def("candidates", &Program::candidates);
}

void add_engine(py::module_ target, const Kernels& kernels, const EngineKernels& engine) {
    target.def("new_program", [=](py::handle input) { return std::make_unique<Program>(kernels, engine, converted<View>(input)); });
    target.def("suppress", [=](int threads, const Array<float>& boxes, const Array<int32_t>& starts, py::handle rule) {
        Array<uint8_t> keep(boxes.size() / 4);
        const std::tuple arguments(on_threads(threads), Span<const float>{boxes.data(), boxes.size()}, Span<const int32_t>{starts.data(), starts.size()},
                                   converted<Suppression>(rule), Span<uint8_t>{keep.mutable_data(), keep.size()});
        std::apply(check::nms, arguments);
        {
            const py::gil_scoped_release unlocked;
            std::apply(kernels.nms, arguments);
        }
        return keep;
    });
    target.def("pack_conv", [=](int threads, py::handle value) {
        const auto conv = converted<FoldedConv>(value);
        const Launch launch = on_threads(threads);
        check_conv(conv);
        const py::gil_scoped_release unlocked;
        return std::shared_ptr<PackedConv>(engine.pack_conv(launch, conv));
    });
}

}  // namespace dn::bindings
