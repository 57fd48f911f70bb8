# Peers that only the ANI benchmarks need, beside those of .ci/setup/ani.sh. They take Rust's cargo.
cargo install --root "$GENOMILL_PEERS/cargo" galah skani
