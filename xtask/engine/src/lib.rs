//! Every action that onehost takes.
