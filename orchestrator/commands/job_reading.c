#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "common/files.h"
#include "common/text.h"
#include "job_reading.h"
#include "logs/flight_dump.h"

enum {
    CHUNK_SIZE = 128 * 1024,
    GZIP_MARK_SIZE = 2,
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    MAX_STRAY_BYTES = 4,
};

const char *log_file_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* The filter that unpacks data with this start, where zlib cannot; else NULL. */
static const char *unpacker_of(const char *start)
{
    static const char *const formats[][2] = {{"\3757zXZ", "xz -dc"},
                                             {"\x28\xb5\x2f\xfd", "zstd -dc"},
                                             {"\x04\x22\x4d\x18", "lz4 -dc"},
                                             {"PK\3\4", "funzip"}};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (text_starts_with(start, formats[i][0]))
            return formats[i][1];
    return text_starts_with(start, "BZh") && text_starts_with(start + 4, "1AY&SY") ? "bzip2 -dc"
                                                                                   : NULL;
}

/* NULs prove nothing: logs have holes, and UTF-16 is half NULs. */
static bool is_binary(const char *data, size_t size)
{
    if (text_starts_with(data, "\xff\xfe") || text_starts_with(data, "\xfe\xff"))
        return false;
    size_t filled = 0;
    size_t odd = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)data[i];
        filled += byte != 0;
        odd += byte && byte < ' ' && !strchr("\a\b\t\n\v\f\r\033", byte);
    }
    return text_starts_with(data, "\177ELF") || odd > MAX_STRAY_BYTES + filled / 25;
}

/* gzread would drop plain text that follows an archive, as after `job 2>>log.gz`. */
struct input {
    FILE *file;
    z_stream stream;
    bool is_in_archive;
    bool is_damaged;
    unsigned char data[CHUNK_SIZE];
};

static void refill(struct input *input)
{
    z_stream *stream = &input->stream;
    if (stream->avail_in >= GZIP_MARK_SIZE)
        return;
    if (stream->avail_in)
        input->data[0] = *stream->next_in;
    stream->next_in = input->data;
    stream->avail_in +=
        (uInt)fread(input->data + stream->avail_in, 1, CHUNK_SIZE - stream->avail_in, input->file);
}

/* Returns the size of the next piece of text, or 0 at the end. */
static size_t read_chunk(struct input *input, char *chunk)
{
    z_stream *stream = &input->stream;
    stream->next_out = (unsigned char *)chunk;
    stream->avail_out = CHUNK_SIZE;
    while (stream->avail_out && !input->is_damaged) {
        refill(input);
        if (!input->is_in_archive && stream->avail_in >= GZIP_MARK_SIZE &&
            memcmp(stream->next_in, "\x1f\x8b", GZIP_MARK_SIZE) == 0)
            input->is_in_archive = inflateReset(stream) == Z_OK;
        if (!input->is_in_archive) {
            uInt size = stream->avail_in < stream->avail_out ? stream->avail_in : stream->avail_out;
            memcpy(stream->next_out, stream->next_in, size);
            stream->next_in += size;
            stream->avail_in -= size;
            stream->avail_out -= size;
            break;
        }
        int status = inflate(stream, Z_NO_FLUSH);
        if (status == Z_BUF_ERROR)
            break;
        input->is_in_archive = status != Z_STREAM_END;
        input->is_damaged = status != Z_OK && status != Z_STREAM_END;
    }
    return CHUNK_SIZE - stream->avail_out;
}

static enum log_file_status check_end(const struct input *input, const char *name,
                                      struct error *error)
{
    if (ferror(input->file) && errno == EISDIR)
        return error_set(error, "%s is a folder; name the logs in it", name);
    if (ferror(input->file))
        return error_errno(error, "cannot read %s", name);
    if (input->is_damaged)
        return error_set(error, "cannot read %s: its compressed data is damaged", name);
    if (!input->is_in_archive)
        return LOG_WHOLE;
    error_set(error, "%s is cut short: its compressed data stops before the end", name);
    return LOG_CUT_SHORT;
}

struct pass {
    struct job_reading *reading;
    struct log_source *source;
    struct table_reader *tables;
};

static void take_line(void *context, const struct log_line *line)
{
    struct pass *pass = context;
    pass->reading->has_text |= *line->whole != '\0';
    table_reader_take(pass->tables, line);
    if (table_reader_took_all(pass->tables))
        log_source_take_table_line(pass->source, line);
    else
        log_source_take(pass->source, line);
}

static enum log_file_status read_dump(struct input *input, const char *name, char *chunk,
                                      size_t size, struct pass *pass, struct error *error)
{
    AUTO(buffer) dump = {0};
    while (size && buffer_append_capped(&dump, chunk, size, FLIGHT_DUMP_LIMIT + 1))
        size = read_chunk(input, chunk);
    if (log_source_take_dump(pass->source, dump.data, dump.size, error) < 0)
        return error_set(error, "cannot read the flight recorder's dump %s: %s", name, error->text);
    pass->reading->has_text = true;
    pass->reading->dump_count++;
    return LOG_WHOLE;
}

static enum log_file_status read_lines(struct input *input, const char *name, struct pass *pass,
                                       struct error *error)
{
    AUTO_FREE char *chunk = xcalloc(CHUNK_SIZE + 1, 1);
    size_t size = read_chunk(input, chunk);
    const char *unpacker = unpacker_of(chunk);
    if (unpacker)
        return error_set(
            error,
            "%s is compressed, and not with gzip; pipe it through `%s`, and give - as the log",
            name, unpacker);
    if (flight_dump_is_one(chunk, size))
        return read_dump(input, name, chunk, size, pass, error);
    if (!input->is_damaged && is_binary(chunk, size)) {
        error_set(error, "%s is not text, so it is no log; name the file that has the job's output",
                  name);
        return LOG_NOT_TEXT;
    }
    struct log_lines *lines = log_lines_create(take_line, pass);
    for (; size > 0; size = read_chunk(input, chunk))
        log_lines_feed(lines, chunk, size);
    enum log_file_status status = check_end(input, name, error);
    log_lines_finish(lines);
    return status;
}

static enum log_file_status log_file_read(const char *path, struct pass *pass, struct error *error)
{
    const char *name = log_file_name(path);
    AUTO_FREE struct input *input = xcalloc(1, sizeof(*input));
    input->file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!input->file)
        return error_errno(error, "cannot read %s", name);
    enum log_file_status result = inflateInit2(&input->stream, GZIP_WINDOW_BITS) == Z_OK
                                      ? read_lines(input, name, pass, error)
                                      : error_set(error, "cannot read %s: out of memory", name);
    inflateEnd(&input->stream);
    if (input->file != stdin)
        fclose(input->file);
    return result;
}

enum log_file_status job_reading_add(struct job_reading *reading, const char *path,
                                     struct table_reader **tables, struct error *error)
{
    *tables = table_reader_create(log_file_name(path));
    struct pass pass = {reading, job_log_add_file(reading->log, log_file_name(path)), *tables};
    enum log_file_status status = log_file_read(path, &pass, error);
    reading->tables.is_cut_short |= status == LOG_CUT_SHORT;
    log_source_end(pass.source);
    if (status == LOG_UNREADABLE || status == LOG_NOT_TEXT)
        log_source_disown(pass.source);
    table_reader_finish(*tables);
    for (size_t i = 0; i < table_reader_count(*tables); i++) {
        const struct table *table = table_reader_get(*tables, i);
        if (table->has_footer)
            reading->tables.ended++;
        else if (reading->tables.stopped++ == 0)
            reading->tables.rows_before_stop = table->rows_read;
    }
    return status;
}

void job_reading_explain(const struct job_reading *reading, const struct findings *of_tables,
                         struct findings *findings)
{
    AUTO(findings) of_lines = {0};
    job_log_explain(reading->log, &reading->tables, &of_lines);
    /* The reports of processes that each ran alone are mixed, and so seem to stop. */
    bool is_mixed = findings_include(of_tables, FINDING_MPI_NOT_LINKED, NULL);
    for (size_t i = 0; i < of_lines.count; i++) {
        struct finding *finding = &of_lines.items[i];
        if (!findings_include(of_tables, finding->id, NULL) &&
            !(is_mixed && finding->id == FINDING_HANG))
            findings_copy(findings, finding);
    }
}
