//! A local stand-in for AWS, for the demo and the tests.
