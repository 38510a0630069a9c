"""Where rows come from: arrays, tables, files and clusters."""
