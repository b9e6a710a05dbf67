#include "probe/disk_load.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

#define LAY_OUT_BYTES (4 * MIB)
#define HUGE_PAGE_BYTES (2 * MIB)
/* Twice the time after which Linux itself resets a silent disk. */
enum { STALL_S = 60 };

struct block {
    uint32_t version : 31;
    uint32_t busy : 1; /* two requests on one block could end in either order */
};

struct slot {
    struct iocb request;
    char *buffer;
    size_t block;
    int64_t sent_ns;
};

struct queue {
    const struct disk_load *load;
    struct disk_tally *tally;
    aio_context_t context;
    struct block *blocks;
    struct slot *slots;
    struct io_event *events;
    char *buffers;
    size_t in_flight;
    size_t cursors[2]; /* of sequential writes, and of reads */
    uint64_t random;
    uint64_t write_room_bytes;
    bool stalled;
};

/* A request whose pages are scattered becomes many segments, which some disks serve at a third of
 * the speed. Small pages are scattered or not by chance, so we ask for huge ones. */
static char *buffers_new(size_t size_bytes)
{
    size_t whole_bytes = (size_bytes + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    char *buffers = aligned_alloc(HUGE_PAGE_BYTES, whole_bytes);
    if (buffers)
        madvise(buffers, whole_bytes, MADV_HUGEPAGE);
    return buffers;
}

static int write_every_block(const struct disk_load *load, char *buffer, struct error *err)
{
    uint64_t size_bytes = load->block_count * load->block_bytes;
    for (uint64_t at = 0; at < size_bytes; at += LAY_OUT_BYTES) {
        size_t length = size_bytes - at < LAY_OUT_BYTES ? size_bytes - at : LAY_OUT_BYTES;
        disk_data_fill(&load->data, (struct disk_extent){at, length, 0}, buffer);
        ssize_t written = pwrite(load->fd, buffer, length, (off_t)at);
        if (written != (ssize_t)length)
            return error_from_errno(err, written < 0 ? errno : ENOSPC,
                                    "cannot lay out the scratch file");
    }
    if (fdatasync(load->fd) < 0)
        return error_from_errno(err, errno, "cannot flush the scratch file");
    return 0;
}

int disk_load_lay_out(const struct disk_load *load, struct error *err)
{
    char *buffer = buffers_new(LAY_OUT_BYTES);
    if (!buffer)
        return error_from_errno(err, ENOMEM, "cannot lay out the scratch file");
    int status = write_every_block(load, buffer, err);
    free(buffer);
    return status;
}

static void queue_close(struct queue *queue)
{
    /* io_destroy waits for every request, and a stalled one may yet write to its buffer. */
    if (!queue->stalled) {
        if (queue->context)
            syscall(SYS_io_destroy, queue->context);
        free(queue->buffers);
    }
    free(queue->blocks);
    free(queue->slots);
    free(queue->events);
}

static int queue_open(struct queue *queue, struct error *err)
{
    const struct disk_load *load = queue->load;
    queue->slots = xcalloc(load->depth, sizeof *queue->slots);
    queue->events = xcalloc(load->depth, sizeof *queue->events);
    queue->blocks = calloc(load->block_count, sizeof *queue->blocks);
    queue->buffers = buffers_new(load->depth * load->block_bytes);
    if (!queue->blocks || !queue->buffers) {
        error_set(err, ERR_DENIED, "there is not enough memory for the queue");
        return error_hint(err, "lower the option queue-depth, block-size or size");
    }
    for (size_t i = 0; i < load->depth; i++) {
        queue->slots[i].buffer = queue->buffers + i * load->block_bytes;
        /* Takes the page faults before the clock starts. */
        disk_data_fill(&load->data, (struct disk_extent){0, load->block_bytes, UINT32_MAX},
                       queue->slots[i].buffer);
    }
    if (syscall(SYS_io_setup, load->depth, &queue->context) == 0)
        return 0;
    error_from_errno(err, errno, "cannot set up asynchronous I/O");
    err->kind = ERR_DENIED;
    return error_hint(err, "lower the option queue-depth, or raise the sysctl fs.aio-max-nr");
}

static size_t next_block(struct queue *queue, bool reading)
{
    for (;;) {
        uint64_t place =
            queue->load->sequential ? queue->cursors[reading]++ : random_next(&queue->random);
        size_t block = place % queue->load->block_count;
        if (!queue->blocks[block].busy)
            return block;
    }
}

static struct disk_extent extent_of(const struct queue *queue, size_t block)
{
    size_t block_bytes = queue->load->block_bytes;
    return (struct disk_extent){block * block_bytes, block_bytes, queue->blocks[block].version};
}

/* Requests go one by one: the kernel would merge neighbours that came together. */
static int send_request(struct queue *queue, size_t index, struct error *err)
{
    const struct disk_load *load = queue->load;
    struct slot *slot = &queue->slots[index];
    bool reading = random_next(&queue->random) % 100 < load->read_pct;
    if (!reading && queue->write_room_bytes < load->block_bytes) {
        queue->tally->capped = true;
        return 0;
    }
    slot->block = next_block(queue, reading);
    queue->blocks[slot->block].busy = true;
    if (!reading) {
        queue->write_room_bytes -= load->block_bytes;
        queue->blocks[slot->block].version++;
        disk_data_fill(&load->data, extent_of(queue, slot->block), slot->buffer);
    }
    slot->request = (struct iocb){
        .aio_data = index,
        .aio_lio_opcode = reading ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE,
        .aio_fildes = (uint32_t)load->fd,
        .aio_buf = (uintptr_t)slot->buffer,
        .aio_nbytes = load->block_bytes,
        .aio_offset = (int64_t)(slot->block * load->block_bytes),
    };
    struct iocb *request = &slot->request;
    slot->sent_ns = clock_mono_ns();
    if (syscall(SYS_io_submit, queue->context, 1L, &request) != 1)
        return error_from_errno(err, errno, "cannot queue a %s", reading ? "read" : "write");
    queue->in_flight++;
    return 0;
}

static int take_answer(struct queue *queue, const struct io_event *event, int64_t now_ns,
                       struct error *err)
{
    const struct slot *slot = &queue->slots[event->data];
    struct disk_tally *tally = queue->tally;
    struct disk_extent extent = extent_of(queue, slot->block);
    bool reading = slot->request.aio_lio_opcode == IOCB_CMD_PREAD;
    if (event->res != (int64_t)extent.length_bytes) {
        error_from_errno(err, event->res < 0 ? (int)-event->res : EIO,
                         "cannot %s at byte %" PRIu64 " of the scratch file",
                         reading ? "read" : "write", extent.offset_bytes);
        return error_hint(err, "look for disk errors in the kernel's log");
    }
    if (reading && !tally->wrong && !disk_data_matches(&queue->load->data, extent, slot->buffer)) {
        tally->wrong = true;
        tally->wrong_offset_bytes = extent.offset_bytes;
    }
    tally->reads += reading;
    tally->writes += !reading;
    histogram_add(&tally->latency, now_ns - slot->sent_ns);
    queue->blocks[slot->block].busy = false;
    queue->in_flight--;
    return 0;
}

/* The number of answers in `queue->events`, or -1. */
static long await_answers(struct queue *queue, struct error *err)
{
    struct timespec patience = {.tv_sec = STALL_S};
    long count;
    do
        count = syscall(SYS_io_getevents, queue->context, 1L, queue->load->depth, queue->events,
                        &patience);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        return error_from_errno(err, errno, "cannot wait for the disk");
    if (count > 0)
        return count;
    queue->stalled = true;
    error_set(err, ERR_SYSTEM, "the disk answered no request for %d s", STALL_S);
    return error_hint(err, "look for disk errors in the kernel's log");
}

static int keep_full(struct queue *queue, int64_t duration_ns, struct error *err)
{
    struct disk_tally *tally = queue->tally;
    int64_t cpu_before_ns = clock_thread_cpu_ns();
    int64_t start_ns = clock_mono_ns();
    for (size_t i = 0; i < queue->load->depth && !tally->capped; i++)
        if (send_request(queue, i, err) < 0)
            return -1;
    while (queue->in_flight) {
        long count = await_answers(queue, err);
        if (count < 0)
            return -1;
        int64_t now_ns = clock_mono_ns();
        tally->elapsed_ns = now_ns - start_ns;
        for (long i = 0; i < count; i++) {
            if (take_answer(queue, &queue->events[i], now_ns, err) < 0)
                return -1;
            bool over = tally->elapsed_ns >= duration_ns || tally->capped || tally->wrong;
            if (!over && send_request(queue, queue->events[i].data, err) < 0)
                return -1;
        }
    }
    tally->busy_ns = clock_thread_cpu_ns() - cpu_before_ns;
    return 0;
}

int disk_load_run(const struct disk_load *load, int64_t duration_ns, struct disk_tally *tally,
                  struct error *err)
{
    struct queue queue = {.load = load,
                          .tally = tally,
                          .random = load->data.seed,
                          .write_room_bytes = load->write_limit_bytes};
    int status = queue_open(&queue, err) < 0 ? -1 : keep_full(&queue, duration_ns, err);
    queue_close(&queue);
    return status;
}
