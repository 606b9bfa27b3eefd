// The C interface of pitchline. cbindgen writes this file from capi/src.
//
// A call that returns a status has changed no result unless that is PITCHLINE_STATUS_OK. A pointer may be
// null only where that is said; any other null one gives PITCHLINE_STATUS_NULL_POINTER.
//
// Handles may be freed in any order, with work in flight, and freeing null does nothing. Any thread may use
// them, but while one call writes a buffer, no other call may use that buffer.

#ifndef PITCHLINE_H
#define PITCHLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

// The outcome of a call. The numbers never change, and more may be added.
typedef enum {
  PITCHLINE_STATUS_OK = 0,
  PITCHLINE_STATUS_NULL_POINTER = 1,
  PITCHLINE_STATUS_BAD_SHAPE = 2,
  PITCHLINE_STATUS_OUT_OF_BOUNDS = 3,
  PITCHLINE_STATUS_OVERLAP = 4,
  PITCHLINE_STATUS_BAD_ARGUMENT = 5,
  PITCHLINE_STATUS_WRONG_DEVICE = 6,
  PITCHLINE_STATUS_READ_ONLY = 7,
  PITCHLINE_STATUS_CAPTURING = 8,
  PITCHLINE_STATUS_UNSUPPORTED = 9,
  PITCHLINE_STATUS_OUT_OF_MEMORY = 10,
  PITCHLINE_STATUS_NO_DEVICE = 11,
  PITCHLINE_STATUS_DRIVER = 12,
  PITCHLINE_STATUS_DEVICE_LOST = 13,
  PITCHLINE_STATUS_FORKED = 14,
  PITCHLINE_STATUS_INTERNAL = 15,
} PitchlineStatus;

// A kind of memory. On the CPU, each is plain memory.
typedef enum {
  PITCHLINE_MEMORY_DEVICE = 0,
  // Host memory that the GPU reaches directly.
  PITCHLINE_MEMORY_PINNED = 1,
  // Memory that moves to whoever touches it.
  PITCHLINE_MEMORY_MANAGED = 2,
} PitchlineMemory;

// Bytes in any kind of memory. Work on it follows its earlier uses by itself, on any stream.
typedef struct PitchlineBuffer PitchlineBuffer;

// A GPU or the CPU, with its pools.
typedef struct PitchlineDevice PitchlineDevice;

// Work on a stream.
typedef struct PitchlinePending PitchlinePending;

// A line of work on a device, which runs in order while its caller goes on.
typedef struct PitchlineStream PitchlineStream;

// What keeps something alive that is lent to us. All zeros stand for no owner.
//
// `release(context)` is called once: after our last use, or in the call that fails to take it. That may
// be on one of our threads, and is never in a driver callback.
typedef struct {
  void (*release)(void *context);
  void *context;
} PitchlineOwner;

// One side of a copy. Element `[i, j, ...]` lies `offset + i * strides[0] + j * strides[1] + ...` elements
// after the start of `buffer`, or after `host`.
typedef struct {
  // Either this is null,
  PitchlineBuffer *buffer;
  // or this. It is any host memory, whose bounds are the caller's to keep.
  void *host;
  // In bytes.
  size_t element_size;
  // Up to 31.
  size_t rank;
  const size_t *shape;
  // They may be negative or zero. Null stands for dense and row-major.
  const ptrdiff_t *strides;
  size_t offset;
} PitchlineView;

// The index of a block of the source, and of one of the destination.
typedef struct {
  size_t src;
  size_t dst;
} PitchlinePair;

// A device's settings. A zero stands for the default.
typedef struct {
  // The most device memory to hold, in bytes.
  size_t device_limit;
  // The most pinned memory to hold, in bytes.
  size_t pinned_limit;
  // The most threads that work on a copy, the calling one included.
  size_t threads;
  // Launch no kernel.
  bool dma_only;
} PitchlineOptions;

// What a device is. The strings live as long as its handle.
typedef struct {
  // The GPU's ordinal, or -1 for the CPU.
  int ordinal;
  // The GPU's memory in bytes, or 0.
  size_t total_memory;
  const char *name;
  // Why the CPU stands in for a GPU, or null.
  const char *fallback_reason;
} PitchlineDeviceInfo;

// An imported tensor. Its pointers are valid until `view.buffer` is freed, which the caller does.
typedef struct {
  PitchlineView view;
  // Such as `u8`, `bf16` or `f32`.
  const char *dtype;
} PitchlineTensor;

// One pool, in bytes, and the requests that it served from its cache and from the driver.
typedef struct {
  size_t live;
  size_t cached;
  size_t peak;
  size_t limit;
  uint64_t hits;
  uint64_t misses;
} PitchlinePoolStats;

// The copies in one direction.
typedef struct {
  uint64_t copies;
  uint64_t bytes;
  uint64_t errors;
  // The copies that needed no staging.
  uint64_t direct;
  // Of those that were timed, or 0.
  double bytes_per_second;
} PitchlineTransfers;

typedef struct {
  PitchlinePoolStats device;
  PitchlinePoolStats pinned;
  // What stands in for pinned memory once that has run out.
  PitchlinePoolStats pageable;
  PitchlineTransfers upload;
  PitchlineTransfers download;
  PitchlineTransfers on_device;
  // From another GPU to this one.
  PitchlineTransfers peer;
  PitchlineTransfers on_host;
} PitchlineStats;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Waits until all that has been freed is let go, and ends the threads that nothing needs.
//
// Hold no lock that an owner or a deleter takes. Exiting needs no such call, and live handles keep working.
void pitchline_shutdown(void);

// The same for good: from now on, our threads leak an owner or a tensor rather than release it.
//
// Call it before tearing down what those use, such as an interpreter.
void pitchline_shutdown_for_exit(void);

// A buffer of zeros, in a `PitchlineMemory`.
PitchlineStatus pitchline_buffer_new(const PitchlineDevice *device,
                                     int memory,
                                     size_t bytes,
                                     PitchlineBuffer **buffer);

// A buffer over another library's memory: device or managed memory on a GPU, and any on the CPU.
//
// It stays allocated until `owner` is released. Nothing else writes it, or reads it while we write,
// unless `pitchline_stream_join` orders that with our uses.
PitchlineStatus pitchline_buffer_adopt(const PitchlineDevice *device,
                                       void *start,
                                       size_t bytes,
                                       PitchlineOwner owner,
                                       PitchlineBuffer **buffer);

// Its size in bytes, or 0 for null.
size_t pitchline_buffer_size(const PitchlineBuffer *buffer);

// Its address on its device, or null for null. `pitchline_stream_join` orders work on that with ours.
void *pitchline_buffer_address(const PitchlineBuffer *buffer);

// Its address, if the host reaches it, once no stream writes it. With `write`, once none uses it.
PitchlineStatus pitchline_buffer_host(const PitchlineBuffer *buffer, bool write, void **address);

void pitchline_buffer_free(PitchlineBuffer *buffer);

// Gives `pitchline_capsule_destroy` the addresses of `PyCapsule_IsValid` and `PyCapsule_GetPointer`.
void pitchline_capsule_setup(int (*is_valid)(void *capsule, const char *name),
                             void *(*get_pointer)(void *capsule, const char *name));

// The destructor for a Python capsule of an exported tensor. It deletes one that no consumer has taken.
void pitchline_capsule_destroy(void *capsule);

// Copies between any two views, on any devices, and blocks until that is done.
//
// The shapes are equal, except that a single axis stands for any shape with as many elements. The spans
// of the two, each from its lowest byte to its highest, do not overlap.
PitchlineStatus pitchline_copy(const PitchlineView *dst, const PitchlineView *src);

// The same on a stream. `pending` may be null, and the copy lands all the same.
//
// Host memory that is no buffer must be left alone until the copy is done. The views need not be.
PitchlineStatus pitchline_copy_async(const PitchlineStream *stream,
                                     const PitchlineView *dst,
                                     const PitchlineView *src,
                                     PitchlinePending **pending);

// Copies blocks by index, as one transfer. A block is a step of a view's first axis.
//
// Blocks have one shape, except that a view with a single axis is cut into blocks like the other's. No
// block of the destination may be named twice, and the views' spans do not overlap.
PitchlineStatus pitchline_copy_blocks(const PitchlineView *dst,
                                      const PitchlineView *src,
                                      const PitchlinePair *pairs,
                                      size_t count);

// The same on a stream, as for `pitchline_copy_async`.
PitchlineStatus pitchline_copy_blocks_async(const PitchlineStream *stream,
                                            const PitchlineView *dst,
                                            const PitchlineView *src,
                                            const PitchlinePair *pairs,
                                            size_t count,
                                            PitchlinePending **pending);

// Reads a view, densely, into a new buffer of pooled pinned memory. It is the fastest way down.
PitchlineStatus pitchline_read(const PitchlineView *src, PitchlineBuffer **buffer);

// Copies a view, densely, into a new buffer of device memory.
PitchlineStatus pitchline_upload(const PitchlineDevice *device,
                                 const PitchlineView *src,
                                 PitchlineBuffer **buffer);

// Reads many views of a device as one transfer. `buffers` has room for `count`.
PitchlineStatus pitchline_read_many(const PitchlineDevice *device,
                                    const PitchlineView *views,
                                    size_t count,
                                    PitchlineBuffer **buffers);

// Uploads many views as one transfer. `buffers` has room for `count`.
PitchlineStatus pitchline_upload_many(const PitchlineDevice *device,
                                      const PitchlineView *views,
                                      size_t count,
                                      PitchlineBuffer **buffers);

// Opens `cpu`, `cuda`, `cuda:N`, or `auto` for the first usable GPU or else the CPU.
//
// A null `name` takes it from `PITCHLINE_DEVICE`, and falls back to the CPU. `options` may be null.
PitchlineStatus pitchline_device_open(const char *name,
                                      const PitchlineOptions *options,
                                      PitchlineDevice **device);

// Opens a GPU through a `CUcontext`, or through this thread's current one if that is null.
//
// The context lives until `owner` is released, which makes no call of ours. `options` may be null.
PitchlineStatus pitchline_device_adopt(void *context,
                                       PitchlineOwner owner,
                                       const PitchlineOptions *options,
                                       PitchlineDevice **device);

PitchlineStatus pitchline_device_info(const PitchlineDevice *device, PitchlineDeviceInfo *info);

// Compiles the kernels and sets up threads and staging, so that no copy has to.
PitchlineStatus pitchline_device_warm_up(const PitchlineDevice *device);

// Gives cached memory back. The driver first waits for all work on the GPU.
PitchlineStatus pitchline_device_trim(const PitchlineDevice *device);

void pitchline_device_free(PitchlineDevice *device);

// The ordinal of the GPU whose device or managed memory `pointer` is in, or else -1.
PitchlineStatus pitchline_pointer_device(const void *pointer, int *device);

// Takes a tensor over, with no copy. Its deleter runs once, as an owner is released, also if this fails.
//
// A GPU's tensor is on `device`. Our uses follow what is on `stream` now, which is the number that its
// producer was given: 1 for the legacy default stream, 2 for the per-thread one, a raw stream, or -1.
PitchlineStatus pitchline_dlpack_import(const PitchlineDevice *device,
                                        struct DLManagedTensorVersioned *managed,
                                        ptrdiff_t stream,
                                        PitchlineTensor *tensor);

PitchlineStatus pitchline_dlpack_import_legacy(const PitchlineDevice *device,
                                               struct DLManagedTensor *managed,
                                               ptrdiff_t stream,
                                               PitchlineTensor *tensor);

// Shares a view of a buffer as a tensor of a `dtype` such as `f32` or `float32`. It counts as a write.
//
// `stream`, the consumer's, follows our uses so far; `pitchline_stream_join` orders later ones. The deleter
// keeps the memory for work on default and blocking streams. Any other must be done or joined by then.
PitchlineStatus pitchline_dlpack_export(const PitchlineView *view,
                                        const char *dtype,
                                        ptrdiff_t stream,
                                        struct DLManagedTensorVersioned **managed);

PitchlineStatus pitchline_dlpack_export_legacy(const PitchlineView *view,
                                               const char *dtype,
                                               ptrdiff_t stream,
                                               struct DLManagedTensor **managed);

PitchlineStatus pitchline_device_stats(const PitchlineDevice *device, PitchlineStats *stats);

// Sets all counts to zero, and each pool's peak to what it holds now.
PitchlineStatus pitchline_device_reset_stats(const PitchlineDevice *device);

// What a status means, for any number.
const char *pitchline_status_message(int status);

// This thread's last failure in full, with its values and its remedy. It is valid until the next.
const char *pitchline_last_error(void);

PitchlineStatus pitchline_stream_new(const PitchlineDevice *device, PitchlineStream **stream);

// Makes a stream of a `CUstream` or a `cudaStream_t`, which may be a default one, and so null.
//
// It lives until `owner` is released. Work that needs the host's help blocks, to keep the stream's order.
// While it captures a graph, every call on it fails; no capture may begin during one.
PitchlineStatus pitchline_stream_adopt(const PitchlineDevice *device,
                                       void *raw,
                                       PitchlineOwner owner,
                                       PitchlineStream **stream);

// Orders a buffer with a stream, both ways, with no wait for the GPU. It counts as a write.
//
// Our later uses of the buffer follow all that is on the stream now, and all that is put there from now
// on follows our earlier uses. So call it before and after your own work on the buffer.
PitchlineStatus pitchline_stream_join(const PitchlineStream *stream, const PitchlineBuffer *buffer);

// Blocks until all work so far is done. Fails if any has failed since the last call.
PitchlineStatus pitchline_stream_synchronize(const PitchlineStream *stream);

void pitchline_stream_free(PitchlineStream *stream);

// Says whether the work is done, after blocking for at most `microseconds`.
PitchlineStatus pitchline_pending_poll(const PitchlinePending *pending, uint64_t microseconds, bool *done);

// Blocks until the work is done, returns its outcome, and frees `pending`.
PitchlineStatus pitchline_pending_wait(PitchlinePending *pending);

// The work lands all the same.
void pitchline_pending_free(PitchlinePending *pending);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PITCHLINE_H */
