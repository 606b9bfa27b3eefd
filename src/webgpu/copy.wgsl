// Any walk. A row is the most that is dense in the destination, and a thread writes a word of a row.
// Positions are bytes within the bindings, and negative steps wrap.

struct Params {
    src: u32,
    dst: u32,
    run: u32,
    row: u32,
    // The most words that a row touches, and those of all rows.
    words: u32,
    count: u32,
    // The axes within a row, and all of them.
    inner: u32,
    rank: u32,
    // If this is not 0, `value` stands in for the source.
    fills: u32,
    value: u32,
    // The length, the source's step and the destination's. Innermost first.
    axes: array<vec4<u32>, 32>,
}

// Both may be one buffer, which wgpu allows only with the same access.
@group(0) @binding(0) var<storage, read_write> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;
@group(0) @binding(2) var<uniform> p: Params;

// How far the source and the destination have moved at an index into some axes.
fn moved(index: u32, first: u32, end: u32) -> vec2<u32> {
    var rest = index;
    var sum = vec2(0u);
    for (var i = first; i < end; i++) {
        let axis = p.axes[i];
        sum += rest % axis.x * axis.yz;
        rest /= axis.x;
    }
    return sum;
}

// One to four bytes, in the low bits.
fn load(at: u32, len: u32) -> u32 {
    let shift = at % 4 * 8;
    var bits = src[at / 4] >> shift;
    if at % 4 + len > 4 {
        bits |= src[at / 4 + 1] << (32 - shift);
    }
    return extractBits(bits, 0u, 8 * len);
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    for (var i = id.x; i < p.count; i += groups.x * 128) {
        let row = vec2(p.src, p.dst) + moved(i / p.words, p.inner, p.rank);
        let word = row.y / 4 + i % p.words;
        let start = max(4 * word, row.y);
        let end = min(4 * word + 4, row.y + p.row);
        if start >= end {
            continue;
        }
        var bits = p.value;
        for (var at = start; at < end && p.fills == 0;) {
            let within = (at - row.y) % p.run;
            let len = min(end - at, p.run - within);
            let run = row.x + moved((at - row.y) / p.run, 0u, p.inner).x;
            bits |= load(run + within, len) << (at % 4 * 8);
            at += len;
        }
        if end - start == 4 {
            atomicStore(&dst[word], bits);
        } else {
            // The rest of the word is a gap, or another thread's.
            let mask = insertBits(0u, ~0u, start % 4 * 8, (end - start) * 8);
            atomicAnd(&dst[word], ~mask);
            atomicOr(&dst[word], bits & mask);
        }
    }
}
