//! Keeps older packs in files that never change. sled holds a row in memory for each of its pages, and these
//! files need none.
//!
//! ```text
//! name  = first seq, `-`, last seq
//! file  = packs, rows, number of rows: u64
//! row   = last seq of a pack: u64, its offset: u64, its length: u32, its crc: u32
//! ```

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::MAX_VALUE_BYTES;
use crate::{
    LogError, Seq,
    log::{disk::files, pack::Header},
};

const ROW_BYTES: u64 = 24;
const COUNT_BYTES: u64 = 8;
const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// The archive's files, which hold every event up to some commit.
pub struct Archive {
    folder: PathBuf,
    /// The first and the last event of each file, in order.
    files: Vec<(Seq, Seq)>,
}

impl Archive {
    /// Lists the files. Fails if one before the last is missing.
    pub fn open(folder: &Path) -> Result<Self, LogError> {
        let mut archive = Self { folder: folder.to_owned(), files: Vec::new() };
        let span = |name: &str| {
            let (first, last) = name.split_once('-')?;
            Some((Seq(first.parse().ok()?), Seq(last.parse().ok()?)))
        };
        files::create_folder(folder)?;
        for entry in fs::read_dir(folder).map_err(|error| LogError::io(folder, error))? {
            let name = entry.map_err(|error| LogError::io(folder, error))?.file_name();
            archive.files.extend(name.to_str().and_then(span));
        }
        // If syncing the folder failed, a longer file was written later with the same first event.
        archive.files.sort_by_key(|&(first, last)| (first, Reverse(last)));
        archive.files.dedup_by_key(|&mut (first, _)| first);
        archive.files.iter().try_fold(Seq(1), |next, &(first, last)| match first == next {
            true => Ok(last.next()),
            false => Err(LogError::damaged(next, format!("its file is missing from {}", folder.display()))),
        })?;
        Ok(archive)
    }

    /// The last event that the archive holds.
    pub fn last(&self) -> Seq {
        self.files.last().map_or(Seq::START, |&(_, last)| last)
    }

    /// The pack that holds `seq`, unless that is later than the archive.
    pub fn pack(&self, seq: Seq) -> Result<Option<Vec<u8>>, LogError> {
        let Some(&span) = self.files.get(self.files.partition_point(|&(_, last)| last < seq)) else {
            return Ok(None);
        };
        let path = self.path(span);
        find(&path, seq).map(Some).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound => {
                LogError::damaged(seq, format!("{}: {error}", path.display()))
            }
            _ => LogError::io(&path, error),
        })
    }

    /// Makes a new file durable, with the packs that follow the archive's, up to the event `last`. It is read
    /// once the archive is opened again.
    pub fn add(
        &self,
        last: Seq,
        packs: impl Iterator<Item = io::Result<impl AsRef<[u8]>>>,
    ) -> Result<(), LogError> {
        let (first, incoming) = (self.last().next(), self.folder.join("incoming"));
        if let Err(error) = write(&incoming, (first, last), packs) {
            let _ = fs::remove_file(&incoming);
            return Err(LogError::io(&incoming, error));
        }
        files::rename(&incoming, &self.path((first, last)))
    }

    fn path(&self, (first, last): (Seq, Seq)) -> PathBuf {
        self.folder.join(format!("{:012}-{:012}", first.0, last.0))
    }
}

fn write(
    path: &Path,
    (mut next, last): (Seq, Seq),
    packs: impl Iterator<Item = io::Result<impl AsRef<[u8]>>>,
) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, File::create(path)?);
    let (mut rows, mut offset) = (Vec::new(), 0_u64);
    let gap = |next: Seq| io::Error::other(format!("event {next} is missing from the store"));
    for pack in packs {
        let pack = pack?;
        let pack = pack.as_ref();
        let (header, _) = Header::split(pack).filter(|(it, _)| it.first == next).ok_or_else(|| gap(next))?;
        file.write_all(pack)?;
        rows.extend(header.last.0.to_be_bytes());
        rows.extend(offset.to_be_bytes());
        rows.extend((pack.len() as u32).to_be_bytes());
        rows.extend(crc32fast::hash(pack).to_be_bytes());
        (next, offset) = (header.last.next(), offset + pack.len() as u64);
    }
    if next != last.next() {
        return Err(gap(next));
    }
    file.write_all(&rows)?;
    file.write_all(&(rows.len() as u64 / ROW_BYTES).to_be_bytes())?;
    file.into_inner()?.sync_data()
}

/// Reads the first pack that ends at or after `seq`, by a binary search in the file itself.
fn find(path: &Path, seq: Seq) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let damaged = || io::Error::new(io::ErrorKind::InvalidData, "its pack is not as it was written");
    let number = |at: u64| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes, at).map(|()| u64::from_be_bytes(bytes))
    };
    let end = file.metadata()?.len().checked_sub(COUNT_BYTES).ok_or_else(damaged)?;
    let (mut low, mut high) = (0, number(end)?);
    let rows = end.checked_sub(high.saturating_mul(ROW_BYTES)).ok_or_else(damaged)?;
    while low < high {
        let middle = low + (high - low) / 2;
        if number(rows + middle * ROW_BYTES)? < seq.0 { low = middle + 1 } else { high = middle }
    }
    let row = rows + low * ROW_BYTES;
    let (last, offset, length_and_crc) = (number(row)?, number(row + 8)?, number(row + 16)?);
    let (length, crc) = ((length_and_crc >> 32) as usize, length_and_crc as u32);
    if length > MAX_VALUE_BYTES || offset >= rows {
        return Err(damaged());
    }
    let mut pack = vec![0; length];
    file.read_exact_at(&mut pack, offset)?;
    // The first row must lead to the first byte, or a wrong number of rows could go unnoticed.
    let is_whole = crc32fast::hash(&pack) == crc
        && (low == 0) == (offset == 0)
        && Header::split(&pack).is_some_and(|(header, _)| header.last.0 == last);
    if is_whole { Ok(pack) } else { Err(damaged()) }
}
