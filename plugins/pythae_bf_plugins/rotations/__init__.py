"""The built-in rotations."""

from pythae_bf.api import Rotation, hookimpl


@hookimpl
def register_rotations() -> list[type[Rotation]]:
    from pythae_bf_plugins.rotations.criteria import Geomin, Independent, Varimax
    from pythae_bf_plugins.rotations.target import Target

    return [Geomin, Varimax, Independent, Target]
