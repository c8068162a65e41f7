"""The decorator of a plugin's hooks, and the version of the API that they are written against."""

import pluggy

API_VERSION = 3
"""Goes up when the plugin API grows. A plugin may set `PYTHAE_BF_API` to the least it needs."""

PROJECT = "pythae_bf"
hookimpl = pluggy.HookimplMarker(PROJECT)
