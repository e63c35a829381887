/* The parts of a player. */
#ifndef PLAYER_H
#define PLAYER_H

#include "ledger.h"
#include "typed.h"

extern int me;
extern bool handles_errors, may_sleep;

/* ---- channel.c: our endpoints to each player, through deaths and cuts ---- */

/* An endpoint with its keys. It lasts until it is closed and its operations have ended. */
struct way {
    struct channel *channel;
    ucp_ep_h ep;
    ucp_rkey_h keys[KINDS_OF_MEMORY];
    int users;
    bool is_forced, has_failed;
};

struct channel {
    int peer, link;
    struct account *account;
    struct way *anchor; /* lasts as long as the link, and carries the stream; NULL unless the channel is open */
    struct way *way;    /* carries all else, and is replaced now and then */
    int pending;        /* of our operations, apart from the stream's receive */
    bool has_failed;    /* one of them has */
    bool is_down;       /* the stream's receive has failed, so the link has ended */
    bool is_retired;
    uint64_t flushed_puts;

    struct task *reading;
    int chunks_read;
    size_t chunk_offset;
};

extern struct channel channels[MAX_PLAYERS];

bool is_broken(int peer, int link); /* whether a death or a cut excuses errors between us and the peer */
bool channel_is_broken(const struct channel *channel);
void hear_from(int peer);
void tend_channels(bool is_playing);
bool channels_are_settled(void);
void replace_way(struct channel *channel);
void release_way(struct way *way);
void close_channels(void);

/* ---- task.c: operations under way ---- */

struct task {
    struct task *next;
    const char *name;
    struct op op;
    struct way *way; /* unless it receives */
    struct typed *buffer;
    void (*start)(struct task *); /* set while it is put off */
    void (*end)(struct task *);
    bool is_bound_to_end; /* with no more than progress calls on both sides */
    bool is_cancelled;

    /* For the owner of `start` and `end`. */
    struct message *message;
    struct channel *channel;
    struct cell *cell;
    void *handle;
    uint64_t operand, wanted;
    int receive;
    bool is_unchecked;
};

extern struct task *tasks; /* oldest first */

struct task *new_task(const char *name, struct way *way, void (*end)(struct task *));
struct task *pick_task(bool (*fits)(const struct task *)); /* NULL if none does */
int count_tasks(bool (*fits)(const struct task *));
bool is_outgoing(const struct task *task);
bool succeeded(struct task *task); /* fails the round if an outgoing task has an error without an excuse */
void cancel_task(struct task *task);
bool start_a_task(void);
void reap(void);
void await_a_task(void);
void idle(void);

/* ---- quarantine.c ---- */

void quarantine(struct typed *buffer);
void empty_quarantine(void);

/* ---- message.c: what tagged and active messages have in common ---- */

/* A tag's fields. No receive asks for the mark, so a request that has it in its tag has matched. */
#define TAG_MARK (1ull << 63)
enum { CLASS_SHIFT = 16, LINK_SHIFT = 24, SENDER_SHIFT = 32 };

struct task *new_send(const char *name, struct channel *channel, bool is_active); /* NULL if the account is full */
int sender_of(ucp_tag_t tag);
struct account *account_of(ucp_tag_t tag);
struct message *see_message(ucp_tag_t tag, size_t length, bool is_active);
void take_message(struct message *message);
uint64_t pattern_of(const struct message *message);
void end_receive(struct task *task);
bool has_all_messages(void);
void audit_messages(void);

/* ---- order.c: MPI's rules for matching ---- */

int log_receive(ucp_tag_t tag, ucp_tag_t mask, double posted_at);
void log_match(int receive, struct message *message, bool takes);
void log_cancel(int receive);
void audit_order(void);

/* ---- The operations ---- */

void send_tagged(struct channel *channel); /* tagged.c */
void cancel_send(void);
void post_receive(void);
void cancel_receive(void);
void cancel_all_receives(void);
void probe(void);
void claim_all_tagged(void);

void set_active_handler(void); /* active.c */
void send_active(struct channel *channel);

void write_stream(struct channel *channel); /* stream.c */
void read_stream(struct channel *channel);
bool has_whole_stream(const struct channel *channel);

void open_memory(void); /* one_sided.c */
void put_cell(struct channel *channel);
void get_cell(struct channel *channel);
void apply_atomic(struct channel *channel);
void forget_put(const struct task *put);
void flush_channel(struct channel *channel);
void flush_worker(void);
void audit_memory(void);
void close_memory(void);

/* ---- cut.c ---- */

void allow_cuts(void);
void forbid_cuts(void);

/* ---- warm_up.c and leak.c ---- */

void warm_up(uint64_t features);
void note_resources(void);
void check_resources(void);

#endif
