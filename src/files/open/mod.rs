//! The constructors of [`FileSet`](super::FileSet). Each opens some files, and decides for every
//! column of the set where its values come from in every file.
//!
//! In [`infer`] the files decide what the columns are. In [`table`] a table does, and [`matching`]
//! finds the field that fills each.

mod common;
mod infer;
mod matching;
mod table;
