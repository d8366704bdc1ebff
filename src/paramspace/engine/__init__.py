"""Runs in, arrays out: `lax.scan` over trials, `vmap` over runs, measures on the device."""
