//! The xz stream in `.gnu_debugdata`.

/// Android's largest, in libart and the boot images, unpack to a few megabytes.
const MAX_SIZE: usize = 128 << 20;
const MAX_DICTIONARY: usize = 64 << 20;

pub fn decompress(mut packed: &[u8]) -> Result<Vec<u8>, &'static str> {
    const DAMAGED: &str = "its .gnu_debugdata is damaged";
    let mut decoder = xz4rust::XzDecoder::in_heap_with_alloc_dict_size(4096, MAX_DICTIONARY);
    let mut out = Vec::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let step = decoder.decode(packed, &mut buffer).map_err(|_| DAMAGED)?;
        packed = packed.get(step.input_consumed()..).ok_or(DAMAGED)?;
        if out.len() + step.output_produced() > MAX_SIZE {
            return Err("its .gnu_debugdata unpacks to more than the limit of 128 MiB");
        }
        out.extend_from_slice(&buffer[..step.output_produced()]);
        if step.is_end_of_stream() {
            return Ok(out);
        }
        if !step.made_progress() {
            return Err(DAMAGED);
        }
    }
}
