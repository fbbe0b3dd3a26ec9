"""What each kind of result has found, in plain sentences. On noise they claim nothing."""
