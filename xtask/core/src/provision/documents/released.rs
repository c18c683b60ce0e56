//! The documents of earlier releases. Terraform and CloudFormation keep them as older versions after an upgrade, and a
//! command that ran one was onehost's.

/// The SHA-256 of each, as compact JSON with sorted keys. A release adds those of its own that are new.
pub const RELEASED_DOCUMENTS: [&str; 6] = [
    // bake
    "c5e2c3f78dc078c915f1e5fbb45c92179fe6702aef16a263d07c019cf06c9e5b",
    // exec
    "dd57634a7864c6930725110edd4542fa790fc82237d780c5bd6e22c3bba68df6",
    // install
    "d19c3d6b85007d0083bbf30c6eaae1da90ac4ccc35e21b3adb056352f4ea73df",
    // probe
    "c9063fe31cbac5035f4fe9eed0ba2ec02796c069c241de90b8638b446d96d7eb",
    // seal
    "47cbab1effa0d56ec23a01da412997e1acae985610e219fbe7a9f435354696fb",
    // tend
    "ecc8efc6d751229cafc6c80832642a7e4e51b3618bf20ece694d0e43542eafa0",
];
