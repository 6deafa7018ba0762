"""Stands in for the library, which a GPU machine may lack. gpu-check reads only our own UTF-8."""


class UnicodeDammit:
    original_encoding = "utf-8"

    def __init__(self, content, **_):
        self.unicode_markup = content.decode()
