"""What a container runs, with which flags, and where its configuration file comes from."""

import posixpath
from collections.abc import Iterator

from extender.objects.kinds import Raw


def words(container: Raw) -> list[str]:
    """Its command line. One that a shell is given as a single word is split."""
    return [word for each in (*container.get("command", ()), *container.get("args", ())) for word in each.split()]


def flags(container: Raw, name: str) -> Iterator[str]:
    given = words(container)
    for word, following in zip(given, [*given[1:], "-"], strict=False):
        flag, equals, value = word.partition("=")
        if flag == f"--{name}":
            yield (value if equals else "true" if following.startswith("-") else following).strip("\"'")


def flag(container: Raw, name: str, default: str = "") -> str:
    return [default, *flags(container, name)][-1]


def image(container: Raw) -> tuple[str, str]:
    """Its name, less the registry, and its tag."""
    name, _, tag = posixpath.basename(container.get("image", "").partition("@")[0]).partition(":")
    return name, tag


def runs(container: Raw, program: str) -> bool:
    return image(container)[0].startswith(program) or program in map(posixpath.basename, words(container)[:4])


def config_place(spec: Raw, container: Raw) -> tuple[str, str] | None:
    """The ConfigMap and the key behind the container's --config."""
    path = posixpath.normpath(flag(container, "config") or ".")
    volumes = {each.get("name"): each.get("configMap") for each in spec.get("volumes", ())}
    for mount in container.get("volumeMounts", ()):
        root, source = posixpath.normpath(mount.get("mountPath", "")), volumes.get(mount.get("name"))
        if source and (path == root or path.startswith(f"{root}/")):
            inside = posixpath.join(mount.get("subPath", ""), path[len(root) + 1 :]).rstrip("/")
            keys = {item.get("path"): item.get("key", "") for item in source.get("items", ())}
            return source.get("name", ""), keys.get(inside, inside)
    return None
