//! Where a database's bytes are: in a file, in memory, or on a disk that fails on request.

#[cfg(test)]
pub mod faulty;
mod file;
mod interface;
mod locks;
mod memory;

pub use file::{FileDevice, sync_directory_of};
pub use interface::Device;
pub use locks::FileLocks;
pub use memory::MemoryDevice;
