"""The plugins that ship with pythae-bf. They use only its public API."""
