"""Every formula for a row's loss, written once. Each back end supplies the operations that `primitives` lists."""
