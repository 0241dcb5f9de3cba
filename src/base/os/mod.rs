//! The operating system: all that differs between Linux, macOS and Windows. `unix` and `windows`
//! offer the same names, and `docs/platforms.md` says where they cannot behave alike.
//!
//! | file in each | job |
//! |---|---|
//! | `files` | reads and writes at a position, syncs, a file's identity, the limits of a memory map |
//! | `locks` | byte-range locks that belong to an open file |
//! | `access` | who may read a file |
//! | `process` | ending a program together with all that it has started |
//! | `machine` | its memory, a thread's processor time, the user's name |

#![allow(unsafe_code)]

mod kinds;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use kinds::{FileId, Visibility};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
