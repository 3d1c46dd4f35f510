"""Comparing a surface with a released one. It may grow, and nothing that a caller relies on may change."""


def broken_promises(released, current, where=""):
    """One sentence for each change that could break a caller."""
    if isinstance(released, dict) and isinstance(current, dict):
        return _in_mapping(released, current, where)
    if isinstance(released, list) and isinstance(current, list):
        return [f"{where}: {each} is gone" for each in released if each not in current]
    return [] if released == current else [f"{where}: was {released!r}, is {current!r}"]


def _in_mapping(released, current, where):
    broken = []
    for key, old in released.items():
        place = f"{where} > {key}" if where else key
        if key not in current:
            broken.append(f"{place} is gone")
        elif key == "default" and old != current[key]:  # unlike other lists, a default may not grow
            broken.append(f"{place}: was {old!r}, is {current[key]!r}")
        elif not _accepts_more(key, old, current[key]):
            broken += broken_promises(old, current[key], place)
    known = released.get("parameters", {})
    for name, parameter in current.get("parameters", {}).items():
        if parameter["required"] and name not in known:
            broken.append(f"{where}: {name} is new and required")
    return broken


def _accepts_more(key, old, new):
    if key == "required":
        return not new
    if key in ("choices", "minimum", "maximum") and new is None:
        return True
    if key == "minimum":
        return old is not None and new <= old
    if key == "maximum":
        return old is not None and new >= old
    return False
