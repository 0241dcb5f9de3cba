//! Finds the memory limit that Linux's control groups, of version 1 or 2, put on this process.

use std::path::{Path, PathBuf};

/// The least limit among the process's groups and their ancestors, if any has one.
pub fn memory_limit() -> Option<usize> {
    least_limit(&|path| Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned()))
}

/// `read` gives the text of a file, so that a test can supply its own.
fn least_limit(read: &dyn Fn(&Path) -> Option<String>) -> Option<usize> {
    let memberships = read("/proc/self/cgroup".as_ref()).unwrap_or_default();
    let mount_info = read("/proc/self/mountinfo".as_ref()).unwrap_or_default();
    let mut mounts: Vec<_> = mount_info.lines().filter_map(Mount::parse).collect();
    if mounts.is_empty() {
        mounts = Mount::usual();
    }
    let files = mounts.iter().flat_map(|mount| mount.limit_files(&memberships));
    // A group without a limit says `max`, or has no such file.
    files.filter_map(|file| read(&file)?.trim().parse().ok()).min()
}

#[derive(Clone, Copy)]
enum Version {
    One,
    Two,
}

/// A mounted hierarchy of groups that can limit memory.
struct Mount {
    version: Version,
    /// The group that is seen at the mount point. In a container, that is not the hierarchy's root.
    top_group: PathBuf,
    mount_point: PathBuf,
}

impl Mount {
    /// Reads a line of `/proc/self/mountinfo`: `id parent device root mount-point ... - type source
    /// options`.
    fn parse(line: &str) -> Option<Self> {
        let (mount, file_system) = line.split_once(" - ")?;
        let version = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => Version::Two,
            ["cgroup", _, options] if names_memory(options) => Version::One,
            _ => return None,
        };
        // The kernel writes a space or a backslash in a path as an octal escape.
        let mut paths =
            mount.split(' ').skip(3).map(|path| path.replace(r"\040", " ").replace(r"\134", r"\"));
        Some(Self { version, top_group: paths.next()?.into(), mount_point: paths.next()?.into() })
    }

    /// Where the hierarchies are mounted on most systems, for when `/proc` does not say.
    fn usual() -> Vec<Self> {
        let mount = |version, point: &str| Self {
            version,
            top_group: "/".into(),
            mount_point: point.into(),
        };
        vec![mount(Version::Two, "/sys/fs/cgroup"), mount(Version::One, "/sys/fs/cgroup/memory")]
    }

    /// The process's group in this hierarchy, from the lines of `/proc/self/cgroup`:
    /// `id:controllers:group`.
    fn own_group<'a>(&self, memberships: &'a str) -> Option<&'a Path> {
        memberships.lines().find_map(|line| {
            let (_id, rest) = line.split_once(':')?;
            let (controllers, group) = rest.split_once(':')?;
            let is_this_hierarchy = match self.version {
                Version::One => names_memory(controllers),
                Version::Two => controllers.is_empty(),
            };
            is_this_hierarchy.then_some(Path::new(group))
        })
    }

    /// The files that hold the limits of the process's group and of the ancestors that can be seen.
    fn limit_files(&self, memberships: &str) -> Vec<PathBuf> {
        let name = match self.version {
            Version::One => "memory.limit_in_bytes",
            Version::Two => "memory.max",
        };
        // If the group is unknown or cannot be seen from here, only the top group is read.
        let group =
            self.own_group(memberships).and_then(|group| group.strip_prefix(&self.top_group).ok());
        group
            .unwrap_or(Path::new(""))
            .ancestors()
            .map(|group| self.mount_point.join(group).join(name))
            .collect()
    }
}

/// Whether a list with commas includes the memory controller.
fn names_memory(list: &str) -> bool {
    list.split(',').any(|item| item == "memory")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_among(files: &[(&str, &str)]) -> Option<usize> {
        least_limit(&|path| {
            files.iter().find(|(name, _)| path == Path::new(name)).map(|(_, text)| text.to_string())
        })
    }

    #[test]
    fn version_2_gives_the_least_limit_among_the_ancestors() {
        let files = [
            ("/proc/self/cgroup", "0::/jobs/nightly/step\n"),
            (
                "/proc/self/mountinfo",
                "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n",
            ),
            ("/sys/fs/cgroup/jobs/nightly/step/memory.max", "max\n"),
            ("/sys/fs/cgroup/jobs/nightly/memory.max", "900\n"),
            ("/sys/fs/cgroup/jobs/memory.max", "500\n"),
            ("/sys/fs/cgroup/other/memory.max", "100\n"),
        ];
        assert_eq!(limit_among(&files), Some(500));
        assert_eq!(limit_among(&files[..3]), None);
    }

    #[test]
    fn version_1_is_followed_from_the_group_that_a_container_has_mounted() {
        let files = [
            ("/proc/self/cgroup", "5:cpu:/elsewhere\n4:blkio,memory:/docker/abc/job\n0::/\n"),
            (
                "/proc/self/mountinfo",
                "40 36 0:36 /docker/abc /groups/memory rw - cgroup cgroup rw,blkio,memory\n",
            ),
            ("/groups/memory/job/memory.limit_in_bytes", "300\n"),
            ("/groups/memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ];
        assert_eq!(limit_among(&files), Some(300));
    }

    #[test]
    fn without_proc_the_usual_place_is_read() {
        assert_eq!(limit_among(&[("/sys/fs/cgroup/memory.max", "700")]), Some(700));
    }
}
