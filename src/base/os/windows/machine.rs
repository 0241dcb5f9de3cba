//! Facts about the machine and this process.

use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};

use super::status::checked;

/// The bytes of memory that the machine has.
pub fn physical_memory() -> Option<usize> {
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the call writes one struct of the length that it holds, which outlives the call.
    checked(unsafe { GlobalMemoryStatusEx(&raw mut status) }).ok()?;
    status.ullTotalPhys.try_into().ok()
}

/// How long the calling thread has run on a processor. Windows counts it in ticks of about 16 ms.
pub fn thread_cpu_time() -> Duration {
    let mut times = [FILETIME::default(); 4];
    let [created, ended, in_kernel, in_program] = &mut times;
    // SAFETY: the call writes the four times, which outlive it.
    unsafe { GetThreadTimes(GetCurrentThread(), created, ended, in_kernel, in_program) };
    let units =
        |time: &FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos((units(in_kernel) + units(in_program)) * 100)
}

/// The user's name, as the environment gives it.
pub fn user_name() -> Option<String> {
    std::env::var("USERNAME").ok()
}
