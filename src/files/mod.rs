//! Files outside the database: text, JSON, Parquet, ORC, Avro and others, and warehouse folders.
//!
//! Each format has a folder in [`formats`], and implements the trait in [`mod@format`].
//!
//! ```text
//! reading   paths     cluster paths          -> local ones
//!           listing   paths and globs        -> files
//!           detect    a file                 -> its format, which opens it as a `Content`
//!           open      the files' own fields  -> the columns of one `FileSet`
//!           set       a scan of the set      -> pieces, which threads read in parallel
//!
//! writing   write     a statement's options  -> a `FileTarget`, with its format's `FileEncoder`
//!                     rows                   -> chunks -> hidden files -> the target
//! ```
//!
//! Text formats share [`blocks`], which cuts a file between rows, [`values`], which turns cells
//! into columns, and [`line_encoder`]. What is wrong in a file goes through [`faults`].

pub mod arrow;
mod binary;
mod blocks;
mod bounds;
mod codecs;
mod content;
mod convert;
mod detect;
mod dfs;
mod encoder;
mod faults;
mod folder_names;
mod format;
mod formats;
mod frame;
mod input;
mod limits;
mod line_encoder;
mod listing;
mod names;
mod open;
mod options;
mod partitions;
mod paths;
mod piece;
mod policy;
mod properties;
mod set;
mod table_formats;
mod tally;
mod text_rows;
mod values;
mod write;

pub use bounds::Bounds;
pub use convert::convert;
pub use dfs::Dfs;
pub use encoder::LostValues;
pub use formats::{avro_columns, format_with_avro_schema, with_avro_schema};
pub use frame::{Frame, FrameRows, frame_as_files};
pub use listing::holds_data;
pub use options::OpenLimits;
pub use partitions::{find_partitions, is_absolute, partition_folder, table_folder};
pub use paths::Paths;
pub use piece::{FilePiece, PieceReader};
pub use set::FileSet;
pub use tally::FaultTally;
pub use text_rows::TextRows;
pub use write::{
    Deletable, ExportFiles, ExportTimestamps, FileLayout, FileTarget, LoadedFiles, Placement,
    Replace, StagedFolder, Unpublished, name_before_load, spark_type,
};
