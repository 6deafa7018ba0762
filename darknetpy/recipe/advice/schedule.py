"""Whether the schedule suits max_batches, and its length and starting weights the dataset."""

from darknetpy.graph.graph import Graph
from darknetpy.graph.net import Schedule
from darknetpy.recipe.advice.topic import Topic
from darknetpy.recipe.sizing import samples_to_train
from darknetpy.system import shell
from darknetpy.zoo.backbones import backbone_for

TOO_LONG, TOO_SHORT = 5, 1 / 4  # times the length that init would choose
SMALL_DATASET = 10000  # images


def schedule_topic(graph: Graph, samples: int, images: int, has_weights: bool) -> Topic:
    schedule, batch = graph.net.schedule, graph.net.batch
    last, suited = schedule.max_batches, samples_to_train(samples)
    names = {"Muon": graph.net.muon, "AdamW": graph.net.adamw, "Adam": graph.net.adam, "SGD": True}
    optimiser = next(name for name, is_used in names.items() if is_used)
    fact = f"{optimiser}'s rate is {schedule.learning_rate:g}"
    if schedule.burn_in:
        fact += f", reached after {schedule.burn_in:,} iterations"
    if schedule.policy == "constant" and schedule.cooldown:
        fact += f", and it falls to 0 over the last {schedule.cooldown:.0%} of the run"
    elif schedule.policy == "steps":
        fact += f", and it changes at {' and '.join(f'{step:,}' for step in schedule.steps)}"
    elif schedule.policy == "sgdr" and schedule.sgdr_cycle >= last:
        fact += ", and it then falls along a cosine"
    else:
        fact += f", and it follows policy={schedule.policy}"
    advice = _rate_advice(schedule)
    # A window is only a part of an image, so init's lengths do not suit.
    if not graph.net.window and not TOO_SHORT < last * batch / suited < TOO_LONG:
        verdict = "more than they need" if last * batch > suited else "few"
        advice.append(
            f"{last * batch / samples:,.1f} epochs are {verdict} for {images:,} images. init would "
            f"choose {suited / samples:.0f}: train with -epochs {suited / samples:.0f}."
        )
    if not has_weights and images < SMALL_DATASET:
        backbone = backbone_for(graph)
        advice.append(
            f"{images:,} images are few to train on from scratch. Give a pretrained backbone "
            "after the cfg"
            + (f":\ndarknetpy download {shell.quote(graph.path)}" if backbone else ".")
        )
    return Topic("Schedule", [f"{fact}."], advice)


def _rate_advice(schedule: Schedule) -> list[str]:
    last, advice = schedule.max_batches, []
    usual = f"steps={last * 8 // 10},{last * 9 // 10}"
    if schedule.burn_in > last / 3:
        advice.append(
            f"burn_in={schedule.burn_in} holds the rate down for "
            f"{min(schedule.burn_in / last, 1):.0%} of max_batches={last}. "
            f"Set burn_in={last // 10}."
        )
    drops = [x for x, scale in zip(schedule.steps, schedule.scales, strict=False) if scale < 1]
    if schedule.policy == "constant" and not schedule.cooldown:
        advice.append(
            "The rate never falls, so the weights will not settle. "
            f"Set policy=steps, {usual} and scales=.1,.1."
        )
    elif schedule.policy == "steps" and drops:
        if late := [step for step in drops if step >= last]:
            advice.append(
                f"The run ends at max_batches={last}, before the rate falls at {late[0]}, so the "
                f"weights will not settle. Set {usual}."
            )
        elif max(drops) < last / 2:
            advice.append(
                f"The rate has its last fall at {max(drops)}, so {1 - max(drops) / last:.0%} of "
                f"max_batches={last} learn little. Set {usual}."
            )
        elif list(schedule.steps) != sorted(schedule.steps):
            advice.append(f"The steps are not in order, so they all act late. Set {usual}.")
    elif schedule.policy == "sgdr" and schedule.sgdr_cycle > 1.25 * last:
        advice.append(
            f"The run ends at max_batches={last}, while sgdr_cycle={schedule.sgdr_cycle} still has "
            "the rate high. Delete sgdr_cycle."
        )
    return advice
