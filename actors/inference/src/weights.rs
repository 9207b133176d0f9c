//! The weights of a GGUF file, mapped into memory.
//!
//! On most processors candle copies a matrix into a faster layout at its first use, and keeps the
//! original too. Mapping the original lets its pages go back to the system, which halves the memory.

#![allow(unsafe_code, reason = "mapping a file, and reading its bytes as blocks, have no safe form")]

use std::{fs::File, io::Cursor, marker::PhantomData, ops::Range, path::Path, sync::Arc, sync::Once};

use candle_core::{
    CpuStorage, Device, Tensor,
    quantized::{
        GgmlDType, GgmlType, QStorage, QTensor, QuantizedType, gguf_file::Content, k_quants as kinds,
    },
};
use half::{bf16, f16};
use memmap2::{Mmap, UncheckedAdvice};

use crate::{Result, unusable};

pub(crate) struct Weights {
    pub content: Content,
    map: Arc<Mmap>,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: the map is only read. The files that this crate writes are replaced by renaming,
        // never changed; a user's own file must be left alone while it is in use, as the docs say.
        let map = unsafe { Mmap::map(&File::open(path)?)? };
        if !map.starts_with(b"GGUF") {
            return Err(unusable("it is not a GGUF file"));
        }
        Ok(Self { content: Content::read(&mut Cursor::new(&map[..]))?, map: Arc::new(map) })
    }

    pub fn has(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(name)
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Vec<f32>> {
        self.region(name, &[length])?;
        let tensor = self.content.tensor(&mut Cursor::new(&self.map[..]), name, &Device::Cpu)?;
        Ok(tensor.dequantize(&Device::Cpu)?.to_vec1()?)
    }

    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Matrix> {
        let (kind, region) = self.region(name, &[rows, columns])?;
        let map = match kind {
            GgmlDType::F32 => Mapped::<f32>::boxed,
            GgmlDType::F16 => Mapped::<f16>::boxed,
            GgmlDType::BF16 => Mapped::<bf16>::boxed,
            GgmlDType::Q4_0 => Mapped::<kinds::BlockQ4_0>::boxed,
            GgmlDType::Q4_1 => Mapped::<kinds::BlockQ4_1>::boxed,
            GgmlDType::Q5_0 => Mapped::<kinds::BlockQ5_0>::boxed,
            GgmlDType::Q5_1 => Mapped::<kinds::BlockQ5_1>::boxed,
            GgmlDType::Q8_0 => Mapped::<kinds::BlockQ8_0>::boxed,
            GgmlDType::Q2K => Mapped::<kinds::BlockQ2K>::boxed,
            GgmlDType::Q3K => Mapped::<kinds::BlockQ3K>::boxed,
            GgmlDType::Q4K => Mapped::<kinds::BlockQ4K>::boxed,
            GgmlDType::Q5K => Mapped::<kinds::BlockQ5K>::boxed,
            GgmlDType::Q6K => Mapped::<kinds::BlockQ6K>::boxed,
            other => {
                return Err(unusable(format!("its {name} is of the type {other:?}, which is not supported")));
            }
        };
        let tensor = QTensor::new(QStorage::Cpu(map(region.clone())?), (rows, columns))?;
        Ok(Matrix { tensor, columns, region, first_use: Once::new() })
    }

    fn region(&self, name: &str, shape: &[usize]) -> Result<(GgmlDType, Region)> {
        let info =
            self.content.tensor_infos.get(name).ok_or_else(|| unusable(format!("it has no {name}")))?;
        let (kind, found) = (info.ggml_dtype, info.shape.dims());
        if found != shape {
            return Err(unusable(format!("its {name} has the shape {found:?}, not {shape:?}")));
        }
        let start = self.content.tensor_data_offset.saturating_add(info.offset) as usize;
        let bytes =
            start..start.saturating_add(info.shape.elem_count() / kind.block_size() * kind.type_size());
        if bytes.end > self.map.len() {
            return Err(unusable("the file ends too early"));
        }
        Ok((kind, Region { map: Arc::clone(&self.map), bytes }))
    }
}

pub(crate) struct Matrix {
    tensor: QTensor,
    columns: usize,
    region: Region,
    first_use: Once,
}

impl Matrix {
    /// The product with each of the vectors that are concatenated in `inputs`.
    pub fn apply(&self, inputs: &[f32]) -> Result<Vec<f32>> {
        #[cfg(target_arch = "x86_64")]
        if let Some(outputs) = match (self.tensor.dtype(), &self.region.map[self.region.bytes.clone()]) {
            (GgmlDType::Q4K, matrix) => crate::q4k::product::product(matrix, self.columns, inputs),
            (GgmlDType::Q8_0, matrix) => crate::q8::product(matrix, self.columns, inputs),
            _ => None,
        } {
            return Ok(outputs);
        }
        let inputs = Tensor::from_slice(inputs, (inputs.len() / self.columns, self.columns), &Device::Cpu)?;
        let outputs = inputs.apply_op1_no_bwd(&self.tensor)?;
        self.first_use.call_once(|| self.region.release());
        Ok(outputs.flatten_all()?.to_vec1()?)
    }

    /// These rows, concatenated.
    pub fn rows(&self, rows: &[u32]) -> Result<Vec<f32>> {
        Ok(self.tensor.embedding(&Tensor::new(rows, &Device::Cpu)?)?.flatten_all()?.to_vec1()?)
    }
}

#[derive(Clone)]
struct Region {
    map: Arc<Mmap>,
    bytes: Range<usize>,
}

impl Region {
    fn release(&self) {
        let Range { start, end } = self.bytes;
        // SAFETY: the map is of a file and was never written to, so a page that is needed again comes
        // back as it was. If the advice is refused, the pages just stay.
        let _ = unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, start, end - start) };
    }
}

/// A region that is known to be aligned for blocks of `T`.
struct Mapped<T>(Region, PhantomData<T>);

impl<T: GgmlType + 'static> Mapped<T> {
    fn boxed(region: Region) -> Result<Box<dyn QuantizedType>> {
        if !region.map[region.bytes.clone()].as_ptr().cast::<T>().is_aligned() {
            return Err(unusable("its weights are not aligned"));
        }
        Ok(Box::new(Self(region, PhantomData)))
    }

    fn blocks(&self) -> &[T] {
        let bytes = &self.0.map[self.0.bytes.clone()];
        // SAFETY: `boxed` checked the alignment, the length stays within `bytes`, and a block is plain
        // numbers, for which any bits are valid.
        unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>()) }
    }
}

impl<T: GgmlType + 'static> QuantizedType for Mapped<T> {
    fn dtype(&self) -> GgmlDType {
        T::DTYPE
    }

    fn matmul_t(
        &self,
        sizes: (usize, usize, usize),
        left: &[f32],
        out: &mut [f32],
    ) -> candle_core::Result<()> {
        kinds::matmul(sizes, left, self.blocks(), out)
    }

    fn matmul_t_f16(&self, _: (usize, usize, usize), _: &[f16], _: &mut [f16]) -> candle_core::Result<()> {
        candle_core::bail!("activations are always f32")
    }

    fn embedding(&self, rows: &[u32], _: usize, columns: usize) -> candle_core::Result<CpuStorage> {
        let mut numbers = vec![0.0; rows.len() * columns];
        for (&row, numbers) in rows.iter().zip(numbers.chunks_exact_mut(columns)) {
            match self.blocks().chunks_exact(columns / T::BLCK_SIZE).nth(row as usize) {
                Some(blocks) => T::to_float(blocks, numbers),
                None => candle_core::bail!("its tokenizer has the token {row}, and its weights don't"),
            }
        }
        Ok(CpuStorage::F32(numbers))
    }

    fn dequantize(&self, count: usize) -> candle_core::Result<CpuStorage> {
        let mut numbers = vec![0.0; count];
        T::to_float(self.blocks(), &mut numbers);
        Ok(CpuStorage::F32(numbers))
    }

    fn storage_size_in_bytes(&self) -> usize {
        self.0.bytes.len()
    }

    fn as_ptr(&self) -> *const u8 {
        self.blocks().as_ptr().cast()
    }

    fn block_size(&self) -> usize {
        T::BLCK_SIZE
    }

    fn from_float(&mut self, _: &[f32]) {
        unreachable!("candle fills only storage that it made itself")
    }

    fn from_float_imatrix(&mut self, numbers: &[f32], _: &[f32], _: usize) {
        self.from_float(numbers);
    }

    fn size(&self) -> usize {
        self.0.bytes.len()
    }
}
