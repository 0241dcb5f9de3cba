//! Who may use a file: its access control list.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;

use tempfile::{Builder, NamedTempFile, TempDir};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, SetKernelObjectSecurity,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, READ_CONTROL, WRITE_DAC,
};
use windows_sys::core::w;

use super::status::checked;
use crate::base::os::Visibility;

/// The rights that a file or a folder grants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// A self-relative security descriptor, in words so that it is aligned.
    Listed(Vec<u32>),
    OwnerOnly,
    /// The file system keeps no rights, as FAT does not.
    Unknown,
}

impl Access {
    pub fn of(path: &Path) -> io::Result<Self> {
        Self::of_file(&open_for(READ_CONTROL, path)?)
    }

    fn of_file(file: &File) -> io::Result<Self> {
        let read = |words: &mut [u32], needed: &mut u32| {
            let (handle, what) = (file.as_raw_handle(), DACL_SECURITY_INFORMATION);
            let bytes = size_of_val(words) as u32;
            // SAFETY: the call writes at most `bytes` to `words`, and one integer.
            unsafe {
                GetKernelObjectSecurity(handle, what, words.as_mut_ptr().cast(), bytes, needed)
            }
        };
        // The first call only asks for the length.
        let mut needed = 0;
        read(&mut [], &mut needed);
        if needed == 0 {
            return Ok(Self::Unknown);
        }
        let mut words = vec![0; needed.div_ceil(4) as usize];
        checked(read(&mut words, &mut needed))?;
        Ok(Self::Listed(words))
    }

    /// No more rights than both grant. Lists that differ cannot be compared, so then it is none.
    pub fn shared_with(self, other: Self) -> Self {
        if self == other { self } else { Self::OwnerOnly }
    }

    /// Gives a file or folder these rights.
    pub fn give_to(&self, path: &Path) -> io::Result<()> {
        let set = |descriptor| {
            let file = open_for(WRITE_DAC, path)?;
            // SAFETY: both callers pass a descriptor that the system made, and that is still alive.
            checked(unsafe {
                SetKernelObjectSecurity(file.as_raw_handle(), DACL_SECURITY_INFORMATION, descriptor)
            })
        };
        match self {
            Self::Unknown => Ok(()),
            Self::Listed(words) => set(words.as_ptr().cast_mut().cast()),
            Self::OwnerOnly => {
                // Nothing is inherited. The owner has all rights, also to what a folder comes to hold.
                let text = w!("D:P(A;OICI;FA;;;OW)");
                let mut descriptor = null_mut();
                // SAFETY: the text ends in a zero, and the call writes one pointer.
                checked(unsafe {
                    ConvertStringSecurityDescriptorToSecurityDescriptorW(
                        text,
                        SDDL_REVISION_1,
                        &raw mut descriptor,
                        null_mut(),
                    )
                })?;
                let outcome = set(descriptor);
                // SAFETY: the call above allocated it, and it is not used again.
                unsafe { LocalFree(descriptor) };
                outcome
            }
        }
    }

    /// Like `give_to`. An owner can always change the list, and so can replace the entry again.
    pub fn give_to_entry(&self, path: &Path) -> io::Result<()> {
        self.give_to(path)
    }
}

/// Opens a file or a folder.
fn open_for(rights: u32, path: &Path) -> io::Result<File> {
    OpenOptions::new().access_mode(rights).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// Has what is made in the folder `new` start with the rights that it would have in `old`.
pub fn pass_on_rights(old: &Path, new: &Path) -> io::Result<()> {
    Access::of(old)?.give_to(new)
}

/// A new file with a random name.
pub fn temporary_file(
    folder: &Path,
    prefix: &str,
    visibility: Visibility,
) -> io::Result<NamedTempFile> {
    let file = Builder::new().prefix(prefix).tempfile_in(folder)?;
    if visibility == Visibility::Private && Access::of_file(file.as_file())? != Access::Unknown {
        Access::OwnerOnly.give_to(file.path())?;
    }
    Ok(file)
}

/// A new file with a random name, which nobody can read who cannot read `original`, but for the
/// user who makes it.
pub fn temporary_file_like(
    folder: &Path,
    prefix: &str,
    original: &File,
) -> io::Result<NamedTempFile> {
    let file = temporary_file(folder, prefix, Visibility::Usual)?;
    if Access::of_file(file.as_file())? != Access::Unknown {
        Access::of_file(original)?.give_to(file.path())?;
    }
    Ok(file)
}

/// A new folder with a random name, in which output is staged. It is not private: files keep the
/// rights that they inherit from it when they are moved out.
pub fn staging_folder(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    Builder::new().prefix(prefix).tempdir_in(parent)
}

/// Lets its owner run a file. On Windows the name decides that.
pub fn make_executable(_path: &Path) -> io::Result<()> {
    Ok(())
}
