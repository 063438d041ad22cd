//! What a process has used, as Linux accounts for it.

use std::time::Duration;

use super::Process;

impl Process {
    /// User and system time, of all its threads.
    pub fn cpu(&self) -> Duration {
        let stat = account(self.pid(), "stat");
        let after_name = stat.rsplit_once(") ").unwrap().1;
        let ticks: u64 =
            after_name.split(' ').skip(11).take(2).map(|field| field.parse::<u64>().unwrap()).sum();
        Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
    }

    /// Exact to the nanosecond, but without the threads that have ended.
    pub fn cpu_of_present_threads(&self) -> Duration {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap();
        let accounts = threads.flat_map(|thread| std::fs::read_to_string(thread?.path().join("schedstat")));
        Duration::from_nanos(accounts.map(|it| it.split(' ').next().unwrap().parse::<u64>().unwrap()).sum())
    }

    pub fn sockets(&self) -> usize {
        let files = std::fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap();
        let targets = files.flat_map(|file| std::fs::read_link(file?.path()));
        targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
    }

    pub fn resident_mib(&self) -> f64 {
        mib(self.pid(), "VmRSS:")
    }

    /// In a debug build, less the program's own pages: they are some 30 MiB more than a release's.
    pub fn peak_mib(&self) -> f64 {
        peak_mib(self.pid()) - if cfg!(debug_assertions) { mib(self.pid(), "RssFile:") } else { 0.0 }
    }
}

pub fn peak_mib(pid: u32) -> f64 {
    mib(pid, "VmHWM:")
}

fn mib(pid: u32, field: &str) -> f64 {
    let status = account(pid, "status");
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB")).unwrap();
    kib.trim().parse::<f64>().unwrap() / 1024.0
}

fn account(pid: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap()
}
