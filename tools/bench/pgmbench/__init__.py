"""The benchmark of pgmcast and its peers. Start it with tools/bench/run."""
