// Uses all of the C interface on the device that its argument names.

#include <pitchline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                         \
  if (!(condition)) {                                                                            \
    fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, pitchline_last_error());         \
    exit(1);                                                                                     \
  }
#define GIVES(status, call) CHECK((call) == PITCHLINE_STATUS_##status)
#define OK(call) GIVES(OK, call)
#define SHAPE(...) .shape = (size_t[]){__VA_ARGS__}, .rank = sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t)
#define STRIDES(...) .strides = (ptrdiff_t[]){__VA_ARGS__}
#define VIEW(...) (&(PitchlineView){__VA_ARGS__})
#define WORDS(...) VIEW(.element_size = 4, __VA_ARGS__)

enum { ROWS = 60, COLUMNS = 50, LEN = ROWS * COLUMNS };
static PitchlineDevice *device;
static uint32_t counting[LEN];

static PitchlineBuffer *uploaded(void) {
  PitchlineBuffer *buffer;
  OK(pitchline_upload(device, WORDS(.host = counting, SHAPE(LEN)), &buffer));
  return buffer;
}

static const uint32_t *words(PitchlineBuffer *buffer) {
  void *address;
  OK(pitchline_buffer_host(buffer, false, &address));
  return address;
}

// Up transposed and upside down, and back through the same view, for elements of any size.
static void strided_round_trip(size_t size, PitchlineMemory memory) {
  unsigned char *data = malloc(LEN * size), *back = malloc(LEN * size), *all = malloc(2 * LEN * size);
  for (size_t i = 0; i < LEN * size; i++) data[i] = i % 251 + 1;
  PitchlineBuffer *buffer;
  OK(pitchline_buffer_new(device, memory, 2 * LEN * size, &buffer));
  PitchlineView *there = VIEW(.buffer = buffer, .element_size = size, SHAPE(ROWS, COLUMNS),
                              STRIDES(-1, 2 * ROWS), .offset = ROWS - 1);
  OK(pitchline_copy(there, VIEW(.host = data, .element_size = size, SHAPE(ROWS, COLUMNS))));
  OK(pitchline_copy(VIEW(.host = back, .element_size = size, SHAPE(LEN)), there));
  CHECK(memcmp(data, back, LEN * size) == 0);
  OK(pitchline_copy(VIEW(.host = all, .element_size = size, SHAPE(2 * LEN)),
                    VIEW(.buffer = buffer, .element_size = size, SHAPE(2 * LEN))));
  for (size_t i = 0; i < 2 * LEN * size; i++) {
    size_t column = i / size / (2 * ROWS), step = i / size % (2 * ROWS);
    CHECK(all[i] == (step < ROWS ? data[((ROWS - 1 - step) * COLUMNS + column) * size + i % size] : 0));
  }
  pitchline_buffer_free(buffer);
  free(data), free(back), free(all);
}

static void batches(void) {
  PitchlineBuffer *buffer = uploaded(), *parts[2];
  uint32_t out[4 * COLUMNS] = {0};
  PitchlinePair pairs[] = {{7, 1}, {3, 0}};
  PitchlineView *rows = WORDS(.buffer = buffer, SHAPE(ROWS, COLUMNS));
  OK(pitchline_copy_blocks(WORDS(.host = out, SHAPE(2 * COLUMNS), STRIDES(2)), rows, pairs, 2));
  CHECK(out[0] == 3 * COLUMNS && out[1] == 0 && out[2 * COLUMNS + 2] == 7 * COLUMNS + 1);
  GIVES(OUT_OF_BOUNDS, pitchline_copy_blocks(WORDS(.host = out, SHAPE(COLUMNS)), rows, pairs, 2));
  GIVES(BAD_SHAPE, pitchline_copy_blocks(WORDS(.host = out), WORDS(.buffer = buffer), &pairs[1], 1));

  PitchlineView views[] = {*WORDS(.buffer = buffer, SHAPE(3), STRIDES(-10), .offset = 25),
                           *VIEW(.buffer = buffer, .element_size = 8, SHAPE(1), .offset = 4)};
  OK(pitchline_read_many(device, views, 2, parts));
  CHECK(pitchline_buffer_size(parts[0]) == 12 && words(parts[0])[2] == 5 && words(parts[1])[1] == 9);
  pitchline_buffer_free(parts[0]), pitchline_buffer_free(parts[1]);
  OK(pitchline_upload_many(device, WORDS(.host = counting, SHAPE(2), .offset = 8), 1, parts));
  OK(pitchline_read(WORDS(.buffer = parts[0], SHAPE(2)), &parts[1]));
  CHECK(words(parts[1])[1] == 9);
  pitchline_buffer_free(parts[0]), pitchline_buffer_free(parts[1]), pitchline_buffer_free(buffer);
}

static void streams(void) {
  PitchlineBuffer *buffer = uploaded(), *pinned;
  PitchlineStream *stream;
  PitchlinePending *pending;
  uint32_t out[COLUMNS];
  bool done;
  void *address;
  OK(pitchline_stream_new(device, &stream));
  OK(pitchline_buffer_new(device, PITCHLINE_MEMORY_PINNED, sizeof counting, &pinned));
  // The second half goes over the first, and all of it down.
  OK(pitchline_copy_async(stream, WORDS(.buffer = buffer, SHAPE(LEN / 2)),
                          WORDS(.buffer = buffer, SHAPE(LEN / 2), .offset = LEN / 2), NULL));
  OK(pitchline_copy_async(stream, WORDS(.buffer = pinned, SHAPE(LEN)), WORDS(.buffer = buffer, SHAPE(LEN)), &pending));
  pitchline_pending_free(pending);
  CHECK(words(pinned)[1] == LEN / 2 + 1);

  OK(pitchline_copy_async(stream, WORDS(.buffer = buffer, SHAPE(LEN)), WORDS(.buffer = pinned, SHAPE(LEN)), NULL));
  OK(pitchline_buffer_host(pinned, true, &address));
  memset(address, 0, sizeof counting);
  OK(pitchline_stream_join(stream, buffer));
  OK(pitchline_copy_blocks_async(stream, WORDS(.host = out, SHAPE(COLUMNS)),
                                 WORDS(.buffer = buffer, SHAPE(ROWS, COLUMNS)), &(PitchlinePair){1, 0}, 1, &pending));
  pitchline_buffer_free(buffer);
  OK(pitchline_pending_poll(pending, UINT64_MAX, &done));
  OK(pitchline_pending_wait(pending));
  CHECK(done && out[2] == LEN / 2 + COLUMNS + 2);
  OK(pitchline_stream_synchronize(stream));
  pitchline_stream_free(stream), pitchline_buffer_free(pinned);
}

static void count(void *releases) { ++*(int *)releases; }

static void sharing(int ordinal) {
  PitchlineBuffer *theirs = uploaded(), *adopted, *host;
  PitchlineStream *stream;
  PitchlineDevice *other;
  int releases = 0, found;
  PitchlineOwner owner = {count, &releases};
  void *address = pitchline_buffer_address(theirs);
  GIVES(NULL_POINTER, pitchline_buffer_adopt(NULL, address, 400, owner, &adopted));
  GIVES(NULL_POINTER, pitchline_buffer_adopt(device, address, 400, owner, NULL));
  OK(pitchline_buffer_adopt(device, address, 400, owner, &adopted));
  if (ordinal < 0) {
    GIVES(UNSUPPORTED, pitchline_stream_adopt(device, NULL, (PitchlineOwner){0}, &stream));
  } else {
    OK(pitchline_pointer_device(address, &found));
    CHECK(found == ordinal);
    GIVES(WRONG_DEVICE, pitchline_device_adopt(NULL, (PitchlineOwner){0}, NULL, &other));
    OK(pitchline_stream_adopt(device, NULL, (PitchlineOwner){0}, &stream));
    OK(pitchline_stream_join(stream, adopted));
    pitchline_stream_free(stream);
  }

  struct DLManagedTensorVersioned *versioned;
  struct DLManagedTensor *legacy;
  PitchlineTensor first, second;
  PitchlineView *view = WORDS(.buffer = adopted, SHAPE(2, 3), STRIDES(-20, 2), .offset = 30);
  GIVES(BAD_ARGUMENT, pitchline_dlpack_export(view, "f64", 1, &versioned));
  OK(pitchline_dlpack_export(view, " UInt32", 1, &versioned));
  pitchline_buffer_free(adopted);
  OK(pitchline_dlpack_import(device, versioned, 1, &first));
  OK(pitchline_dlpack_export_legacy(&first.view, first.dtype, 2, &legacy));
  OK(pitchline_dlpack_import_legacy(device, legacy, 2, &second));
  OK(pitchline_read(&second.view, &host));
  CHECK(strcmp(second.dtype, "u32") == 0 && words(host)[0] == 30 && words(host)[5] == 14 && releases == 2);
  pitchline_buffer_free(first.view.buffer), pitchline_buffer_free(second.view.buffer);
  pitchline_shutdown();
  CHECK(releases == 3);
  pitchline_buffer_free(host), pitchline_buffer_free(theirs);
}

static void bad_arguments(void) {
  PitchlineBuffer *buffer = uploaded(), *result = NULL;
  PitchlineDevice *other = NULL;
  uint32_t out[4] = {0};
  PitchlineView *dst = WORDS(.host = out, SHAPE(4)), *src = WORDS(.buffer = buffer, SHAPE(4), .offset = 1);
  GIVES(NULL_POINTER, pitchline_copy(NULL, src));
  GIVES(NULL_POINTER, pitchline_copy(dst, NULL));
  GIVES(NULL_POINTER, pitchline_copy(WORDS(SHAPE(4)), src));
  GIVES(NULL_POINTER, pitchline_copy(WORDS(.host = out, .rank = 1), src));
  GIVES(NULL_POINTER, pitchline_copy_async(NULL, dst, src, NULL));
  GIVES(NULL_POINTER, pitchline_copy_blocks(dst, src, NULL, 1));
  GIVES(NULL_POINTER, pitchline_read(src, NULL));
  GIVES(NULL_POINTER, pitchline_read_many(device, src, 1, NULL));
  GIVES(NULL_POINTER, pitchline_dlpack_import(device, NULL, 1, &(PitchlineTensor){0}));
  GIVES(NULL_POINTER, pitchline_pending_wait(NULL));
  GIVES(BAD_SHAPE, pitchline_copy(dst, WORDS(.buffer = buffer, SHAPE(5))));
  GIVES(BAD_SHAPE, pitchline_copy(WORDS(.host = out, SHAPE(3)), WORDS(.buffer = buffer, SHAPE(1, 2))));
  GIVES(BAD_SHAPE, pitchline_copy(WORDS(.host = out, SHAPE(1, 4)), WORDS(.buffer = buffer, SHAPE(2, 2))));
  GIVES(BAD_SHAPE, pitchline_copy(dst, VIEW(.buffer = buffer, .element_size = 2, SHAPE(4))));
  GIVES(BAD_SHAPE, pitchline_read(VIEW(.buffer = buffer, SHAPE(4)), &result));
  GIVES(BAD_SHAPE, pitchline_read(WORDS(.buffer = buffer, .rank = SIZE_MAX), &result));
  GIVES(BAD_SHAPE, pitchline_read(WORDS(.buffer = buffer, SHAPE(1ul << 32, 1ul << 32)), &result));
  GIVES(OUT_OF_BOUNDS, pitchline_copy(dst, WORDS(.buffer = buffer, SHAPE(4), STRIDES(-1))));
  GIVES(OUT_OF_BOUNDS, pitchline_copy(dst, WORDS(.buffer = buffer, SHAPE(4), .offset = LEN - 3)));
  CHECK(strstr(pitchline_last_error(), "12000"));
  GIVES(OVERLAP, pitchline_copy(WORDS(.host = out, SHAPE(4), STRIDES(0)), src));
  GIVES(OVERLAP, pitchline_copy(WORDS(.buffer = buffer, SHAPE(4)), src));
  GIVES(BAD_ARGUMENT, pitchline_buffer_new(device, 9, 1, &result));
  GIVES(BAD_ARGUMENT, pitchline_device_open("gpu", NULL, &other));
  CHECK(!result && !other && out[0] == 0);
  OK(pitchline_copy(WORDS(SHAPE(0)), WORDS(SHAPE(3, 0))));
  CHECK(strstr(pitchline_status_message(PITCHLINE_STATUS_OUT_OF_MEMORY), "memory"));
  CHECK(strstr(pitchline_status_message(PITCHLINE_STATUS_INTERNAL), "within"));
  CHECK(strstr(pitchline_status_message(-1), "unknown"));
  pitchline_buffer_free(buffer), pitchline_buffer_free(NULL);
}

static void statistics(void) {
  PitchlineStats stats;
  PitchlineBuffer *buffer;
  OK(pitchline_device_reset_stats(device));
  pitchline_buffer_free(uploaded());
  GIVES(OUT_OF_MEMORY, pitchline_buffer_new(device, PITCHLINE_MEMORY_DEVICE, 9 << 20, &buffer));
  OK(pitchline_device_trim(device));
  OK(pitchline_device_stats(device, &stats));
  CHECK(stats.upload.copies == 1 && stats.upload.bytes == sizeof counting && stats.download.copies == 0);
  CHECK(stats.device.live + stats.device.cached == 0 && stats.device.limit == 8 << 20);
}

int main(int count, char **arguments) {
  PitchlineDeviceInfo info;
  CHECK(count == 2);
  OK(pitchline_device_open(arguments[1], &(PitchlineOptions){.device_limit = 8 << 20}, &device));
  OK(pitchline_device_info(device, &info));
  for (size_t i = 0; i < LEN; i++) counting[i] = i;
  for (size_t size = 1; size < 70; size = 2 * size + size % 3) {
    strided_round_trip(size, PITCHLINE_MEMORY_DEVICE);
    strided_round_trip(size, PITCHLINE_MEMORY_PINNED);
  }
  strided_round_trip(4, PITCHLINE_MEMORY_MANAGED);
  batches();
  streams();
  sharing(info.ordinal);
  bad_arguments();
  statistics();
  printf("%s: every check passed\n", info.name);
  pitchline_device_free(device);
  pitchline_shutdown();
}
