"""The list that `Model.words` returns."""

from typing import Any, NoReturn


class FrozenList(list[str]):
    """A list that refuses to change. Its copies and slices are ordinary lists."""

    def _refuse(self, *_arguments: Any, **_keywords: Any) -> NoReturn:
        raise TypeError("A model's words label its vectors, so they cannot change. Use list(model.words).")

    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)
