/* /dev/ib_model, which one process holds open. Its adapters go when it closes. */
#include "ib_model.h"

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

struct queued {
    struct list_head link;
    struct model_message message;
};

static struct adapter *adapters[MODEL_MAX_ADAPTERS];
static struct model_port first_states[MODEL_MAX_PORTS + 1]; /* Of the next adapter. */
static LIST_HEAD(outgoing);
static DEFINE_SPINLOCK(outgoing_lock);
static DECLARE_WAIT_QUEUE_HEAD(readable);
static bool is_open;
static unsigned long unplugged; /* A bit for each adapter that is still to be removed. */

static DEFINE_MUTEX(asking);
static DECLARE_COMPLETION(answered);
static struct model_packet answer;

struct model_message *channel_new(enum model_message_type type, const struct adapter *adapter,
                                  u32 port)
{
    struct queued *queued = kzalloc(sizeof(*queued), GFP_ATOMIC);

    if (!queued)
        return NULL;
    queued->message.type = type;
    queued->message.adapter = adapter->index;
    queued->message.port = port;
    return &queued->message;
}

void channel_post(struct model_message *message)
{
    struct queued *queued = container_of(message, struct queued, message);
    unsigned long flags;

    spin_lock_irqsave(&outgoing_lock, flags);
    list_add_tail(&queued->link, &outgoing);
    spin_unlock_irqrestore(&outgoing_lock, flags);
    wake_up_interruptible(&readable);
}

bool channel_ask(struct model_message *smp, struct ib_mad *reply)
{
    mutex_lock(&asking);
    reinit_completion(&answered);
    channel_post(smp);
    bool replied = wait_for_completion_timeout(&answered, 10 * HZ) && answer.length;

    if (replied)
        memcpy(reply, answer.payload, sizeof(*reply));
    mutex_unlock(&asking);
    return replied;
}

static struct queued *take_outgoing(void)
{
    spin_lock_irq(&outgoing_lock);
    struct queued *queued = list_first_entry_or_null(&outgoing, struct queued, link);

    if (queued)
        list_del(&queued->link);
    spin_unlock_irq(&outgoing_lock);
    return queued;
}

static ssize_t channel_read(struct file *file, char __user *to, size_t size, loff_t *offset)
{
    if (size != sizeof(struct model_message))
        return -EINVAL;
    struct queued *queued = take_outgoing();

    if (!queued)
        return -EAGAIN;
    bool failed = copy_to_user(to, &queued->message, size);

    kfree(queued);
    return failed ? -EFAULT : size;
}

static __poll_t channel_poll(struct file *file, poll_table *table)
{
    poll_wait(file, &readable, table);
    return list_empty(&outgoing) ? 0 : EPOLLIN;
}

static void remove_unplugged(struct work_struct *work)
{
    for (size_t i = 0; i < ARRAY_SIZE(adapters); i++) {
        struct adapter *adapter =
            test_and_clear_bit(i, &unplugged) ? xchg(&adapters[i], NULL) : NULL;

        if (adapter)
            adapter_remove(adapter);
    }
}
static DECLARE_WORK(removal, remove_unplugged);

static int obey(const struct model_message *message)
{
    if (message->adapter >= MODEL_MAX_ADAPTERS || message->port > MODEL_MAX_PORTS)
        return -EINVAL;
    struct adapter **adapter = &adapters[message->adapter];

    if (message->type == MODEL_LOCAL_SMP) {
        answer = message->packet;
        complete(&answered);
    } else if (message->type == MODEL_PORT && !*adapter) {
        first_states[message->port] = message->state;
    } else if (message->type == MODEL_PLUG && !*adapter) {
        *adapter = adapter_plug(message->adapter, &message->plug, first_states);
        return *adapter ? 0 : -ENODEV;
    } else if (message->type == MODEL_PORT) {
        adapter_update(*adapter, message->port, &message->state);
    } else if (message->type == MODEL_PACKET && *adapter) {
        queues_receive(*adapter, message->port, &message->packet);
    } else if (message->type == MODEL_UNPLUG && *adapter) {
        set_bit(message->adapter, &unplugged);
        schedule_work(&removal); /* Its clients may wait for the model, which waits for us. */
    } else {
        return -EINVAL;
    }
    return 0;
}

static ssize_t channel_write(struct file *file, const char __user *from, size_t size,
                             loff_t *offset)
{
    if (size != sizeof(struct model_message))
        return -EINVAL;
    struct model_message *message = memdup_user(from, size);

    if (IS_ERR(message))
        return PTR_ERR(message);
    int rc = obey(message);

    kfree(message);
    return rc ? rc : size;
}

static int channel_open(struct inode *inode, struct file *file)
{
    return xchg(&is_open, true) ? -EBUSY : nonseekable_open(inode, file);
}

static int channel_release(struct inode *inode, struct file *file)
{
    struct queued *queued;

    flush_work(&removal);
    unplugged = ~0UL;
    remove_unplugged(&removal);
    unplugged = 0;
    while ((queued = take_outgoing()))
        kfree(queued);
    is_open = false;
    return 0;
}

static const struct file_operations channel_ops = {
    .owner = THIS_MODULE,
    .open = channel_open,
    .release = channel_release,
    .read = channel_read,
    .write = channel_write,
    .poll = channel_poll,
};

static struct miscdevice channel = {
    .minor = MISC_DYNAMIC_MINOR, .name = "ib_model", .fops = &channel_ops};

module_misc_device(channel);
MODULE_DESCRIPTION("InfiniBand adapters of sqlsm's device model, for tests");
MODULE_LICENSE("Dual MIT/GPL");
