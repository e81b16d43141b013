#include "channel.h"

#include "sqlsm/ha/db_writer.h"

#include <ctype.h>
#include <endian.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { KEY_MIN_BYTES = 16, KEY_MAX_BYTES = 4096, PREFIX_SIZE = sizeof(uint32_t) };
static const char identity[] = "sqlsm";

struct channel_key {
    SSL_CTX *tls;
    uint8_t secret[SHA256_DIGEST_LENGTH];
};

struct channel {
    SSL *tls;
    uint64_t read_before; /* Bytes, when channel_receive last began. */
    int fd;
    bool wants_to_write;
    const char *error;
    uint8_t *out;
    size_t out_sent, out_size, out_room;
    uint8_t *in; /* The frame being received, after its prefix. */
    size_t in_size;
};

static unsigned give_secret(SSL *tls, const char *name, unsigned char *secret, unsigned room)
{
    const struct channel_key *key = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));

    if (!name || strcmp(name, identity) != 0 || room < sizeof(key->secret))
        return 0;
    memcpy(secret, key->secret, sizeof(key->secret));
    return sizeof(key->secret);
}

static unsigned offer_secret(SSL *tls, const char *hint, char *name, unsigned name_room,
                             unsigned char *secret, unsigned room)
{
    (void)hint;
    snprintf(name, name_room, "%s", identity);
    return give_secret(tls, name, secret, room);
}

static int read_secret(const char *path, uint8_t *secret, char **error)
{
    uint8_t text[KEY_MAX_BYTES + 1];
    FILE *file = fopen(path, "re");

    if (!file) {
        *error = xasprintf("ha_key_file %s: %s", path, strerror(errno));
        return -EINVAL;
    }
    size_t size = fread(text, 1, sizeof(text), file), end = size;
    size_t start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    fclose(file);
    while (start < end && isspace(text[start]))
        start++;
    while (end > start && isspace(text[end - 1]))
        end--;
    SHA256(text + start, end - start, secret);
    OPENSSL_cleanse(text, sizeof(text));
    if (end - start >= KEY_MIN_BYTES && size <= KEY_MAX_BYTES)
        return 0;
    *error = xasprintf("ha_key_file %s must hold %d to %d bytes; make one with `openssl rand -hex "
                       "32`, and give both SMs a copy",
                       path, KEY_MIN_BYTES, KEY_MAX_BYTES);
    return -EINVAL;
}

int channel_key_read(const char *path, struct channel_key **out, char **error)
{
    struct channel_key *key = xcalloc(1, sizeof(*key));
    int rc = read_secret(path, key->secret, error);

    if (rc == 0 && (!(key->tls = SSL_CTX_new(TLS_method())) ||
                    !SSL_CTX_set_min_proto_version(key->tls, TLS1_3_VERSION) ||
                    !SSL_CTX_set_ciphersuites(key->tls, "TLS_AES_128_GCM_SHA256"))) {
        *error = xstrdup("OpenSSL does not offer TLS 1.3, which the replication connection needs");
        rc = -ENOTSUP;
    }
    if (rc != 0) {
        channel_key_free(key);
        return rc;
    }
    SSL_CTX_set_app_data(key->tls, key);
    SSL_CTX_set_psk_client_callback(key->tls, offer_secret);
    SSL_CTX_set_psk_server_callback(key->tls, give_secret);
    SSL_CTX_set_num_tickets(key->tls, 0);
    SSL_CTX_set_options(key->tls, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(key->tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    *out = key;
    return 0;
}

void channel_key_free(struct channel_key *key)
{
    if (!key)
        return;
    SSL_CTX_free(key->tls);
    OPENSSL_cleanse(key, sizeof(*key));
    free(key);
}

struct channel *channel_new(const struct channel_key *key, int fd, bool dialled)
{
    struct channel *channel = xcalloc(1, sizeof(*channel));

    channel->fd = fd;
    channel->wants_to_write = dialled;
    channel->tls = SSL_new(key->tls);
    if (!channel->tls || !SSL_set_fd(channel->tls, fd))
        abort(); /* Out of memory. */
    /* No authority is trusted, so a listener's certificate cannot stand in for the key. */
    SSL_set_verify(channel->tls, dialled ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    if (dialled)
        SSL_set_connect_state(channel->tls);
    else
        SSL_set_accept_state(channel->tls);
    return channel;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    SSL_free(channel->tls);
    close(channel->fd);
    free(channel->out);
    free(channel->in);
    free(channel);
}

int channel_fd(const struct channel *channel)
{
    return channel->fd;
}

short channel_events(const struct channel *channel)
{
    return POLLIN | (channel->wants_to_write || channel->out_size ? POLLOUT : 0);
}

bool channel_has_input(const struct channel *channel)
{
    return SSL_pending(channel->tls) > 0;
}

bool channel_progressed(const struct channel *channel)
{
    return BIO_number_read(SSL_get_rbio(channel->tls)) != channel->read_before;
}

const char *channel_error(const struct channel *channel)
{
    return channel->error;
}

/* What an OpenSSL call that returned `result` means. */
static int outcome(struct channel *channel, int result)
{
    int number = errno, kind = SSL_get_error(channel->tls, result);
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    channel->wants_to_write = kind == SSL_ERROR_WANT_WRITE;
    if (kind == SSL_ERROR_NONE)
        return 0;
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return -EAGAIN;
    if (kind == SSL_ERROR_SSL) {
        channel->error = reason ? reason : "TLS failed";
        return -EPROTO;
    }
    channel->error = kind == SSL_ERROR_SYSCALL && number ? strerror(number) : "closed by the peer";
    return -ECONNRESET;
}

int channel_handshake(struct channel *channel)
{
    errno = 0;
    return outcome(channel, SSL_do_handshake(channel->tls));
}

void channel_queue(struct channel *channel, const void *frame, size_t size)
{
    uint32_t prefix = htobe32((uint32_t)size);
    size_t needed = PREFIX_SIZE + size;

    if (channel->out_size + needed > channel->out_room) {
        size_t unsent = channel->out_size - channel->out_sent;

        if (channel->out_sent)
            memmove(channel->out, channel->out + channel->out_sent, unsent);
        channel->out_sent = 0;
        channel->out_size = unsent;
        channel->out_room = 2 * (unsent + needed);
        channel->out = xrealloc(channel->out, channel->out_room);
    }
    memcpy(channel->out + channel->out_size, &prefix, PREFIX_SIZE);
    memcpy(channel->out + channel->out_size + PREFIX_SIZE, frame, size);
    channel->out_size += needed;
}

int channel_flush(struct channel *channel)
{
    while (channel->out_sent < channel->out_size) {
        size_t written = 0;
        int rc = outcome(channel, SSL_write_ex(channel->tls, channel->out + channel->out_sent,
                                               channel->out_size - channel->out_sent, &written));
        if (rc != 0)
            return rc;
        channel->out_sent += written;
    }
    channel->out_sent = channel->out_size = 0;
    return 0;
}

static int fill(struct channel *channel, size_t size)
{
    while (channel->in_size < size) {
        size_t got = 0;
        int rc = outcome(channel, SSL_read_ex(channel->tls, channel->in + channel->in_size,
                                              size - channel->in_size, &got));
        if (rc != 0)
            return rc;
        channel->in_size += got;
    }
    return 0;
}

int channel_receive(struct channel *channel, const void **frame, size_t *size)
{
    uint32_t prefix;
    int rc;

    if (!channel->in)
        channel->in = xrealloc(NULL, PREFIX_SIZE + DB_WRITER_FRAME_LIMIT);
    channel->read_before = BIO_number_read(SSL_get_rbio(channel->tls));
    errno = 0;
    if ((rc = fill(channel, PREFIX_SIZE)) != 0)
        return rc;
    memcpy(&prefix, channel->in, PREFIX_SIZE);
    *size = be32toh(prefix);
    if (*size > DB_WRITER_FRAME_LIMIT) {
        channel->error = "the peer sent an oversized frame";
        return -EMSGSIZE;
    }
    if ((rc = fill(channel, PREFIX_SIZE + *size)) != 0)
        return rc;
    *frame = channel->in + PREFIX_SIZE;
    channel->in_size = 0;
    return 0;
}

int channel_compare(const struct channel *a, const struct channel *b)
{
    uint8_t a_random[SSL3_RANDOM_SIZE], b_random[SSL3_RANDOM_SIZE];

    SSL_get_client_random(a->tls, a_random, sizeof(a_random));
    SSL_get_client_random(b->tls, b_random, sizeof(b_random));
    return memcmp(a_random, b_random, sizeof(a_random));
}
