"""One small reader per library, each giving the plain `TreeEnsemble`."""
