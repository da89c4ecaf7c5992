"""The one step that every command shares: build these kernels, and run rounds until judged."""
