//! Programs that touch memory in flight must not compile.

#[test]
#[ignore = "compares the wording of Rust 1.95"]
fn memory_in_flight_is_out_of_reach() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
