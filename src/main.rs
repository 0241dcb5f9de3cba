//! The `skep` command. It is a user of the library like any other.

#![deny(unsafe_code)]

mod shell;

fn main() -> std::process::ExitCode {
    shell::main()
}
