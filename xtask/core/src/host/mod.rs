//! What runs on a host, and how its replies are read and judged.
