"""The presets, installed as `ntsumm.configs`. Each file has one function, `get_config`."""
