fn main() -> std::process::ExitCode {
    deja::main()
}
