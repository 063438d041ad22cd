fn main() -> std::process::ExitCode {
    dnsguard::run()
}
