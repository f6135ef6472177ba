fn main() -> std::process::ExitCode {
    wishcraft::app::run()
}
