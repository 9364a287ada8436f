/// The private line to the command: a folder of named pipes that carry lines of tab-separated fields.
/// Nothing here allocates or locks, so signal handlers may send.
module dubsan.runner.channel;

import core.stdc.errno : EINTR, errno;
import core.stdc.stdio : snprintf;
import core.stdc.stdlib : strtoull;
import core.sys.posix.fcntl;
import core.sys.posix.sys.stat : fstat, stat_t;
import core.sys.posix.unistd : _exit, close, dup2, read, write;
import dubsan.platform.linux : duplicateCloseOnExec;

nothrow @nogc:

/// The status with which a process leaves when the command is out of reach.
enum lostRunner = 70;

private enum maxPath = 4096;
private __gshared char[maxPath] folder = 0;
private __gshared Pipe commands, events;

/// Talks through the pipes in `path` from now on.
void connect(const(char)[] path)
{
    commands.shut();
    events.shut();
    snprintf(folder.ptr, folder.length, "%.*s", cast(int) path.length, path.ptr);
    commands.descriptor("commands", O_RDONLY);
    events.descriptor("events", O_WRONLY);
}

/// Opens `name` in the channel's folder.
int openInChannel(const char* name, int flags)
{
    char[maxPath] path = void;
    snprintf(path.ptr, path.length, "%s/%s", folder.ptr, name);
    // Without O_NONBLOCK, opening a pipe whose reader has died would wait for ever.
    const fd = open(path.ptr, flags | O_NONBLOCK, 0x180 /* rw------- */);
    if (fd < 0) _exit(lostRunner);
    fcntl(fd, F_SETFL, 0);
    return fd;
}

/// Sends standard output and standard error to the command.
void redirectOutput()
{
    const fd = openInChannel("output", O_WRONLY);
    dup2(fd, 1);
    dup2(fd, 2);
    if (fd > 2) close(fd);
}

/// Sends one message. A field is text or an integer.
void send(Fields...)(Fields fields)
{
    Line line = void;
    line.length = 0;
    foreach (i, field; fields)
    {
        if (i) line.put('\t');
        static if (is(typeof(field) : const(char)[])) line.text(field);
        else line.number(field);
    }
    line.put('\n');
    line.flush();
}

/// One order from the command: a verb, then a path or up to three numbers.
struct ReceivedOrder
{
    private char[maxPath] line = void;
    private size_t length, verbEnd;

nothrow @nogc:
    /// Waits for the next order. The command sends one and then waits, so a read never spans two.
    void receive()
    {
        for (length = 0; !length || line[length - 1] != '\n';)
        {
            const got = read(commands.descriptor("commands", O_RDONLY), line.ptr + length, line.length - length);
            if (got > 0) length += got;
            else if (got == 0 || errno != EINTR) _exit(lostRunner);
        }
        line[--length] = 0;
        for (verbEnd = 0; verbEnd < length && line[verbEnd] != '\t';) verbEnd++;
    }

    const(char)[] verb() const return { return line[0 .. verbEnd]; }
    const(char)[] path() const return { return line[verbEnd + 1 .. length]; }

    size_t number(size_t index) const
    {
        const(char)* next = line.ptr + verbEnd;
        size_t value;
        foreach (_; 0 .. index + 1) value = cast(size_t) strtoull(next, &next, 10);
        return value;
    }
}

private:

/// A pipe that a test may close or replace: it is checked before each use, and opened again.
struct Pipe
{
    int fd; // 0 when closed, since ours are always high
    ulong inode;

nothrow @nogc:
    int descriptor(const char* name, int flags)
    {
        if (intact) return fd;
        enum outOfTheWay = 200;
        const low = openInChannel(name, flags);
        fd = fcntl(low, duplicateCloseOnExec, outOfTheWay);
        if (fd < 0) fd = low; // the limit on open files is lower than that
        else close(low);
        inode = inodeOf(fd);
        return fd;
    }

    void shut()
    {
        if (intact) close(fd);
        fd = 0;
    }

    bool intact() { return fd && inodeOf(fd) == inode; }
}

ulong inodeOf(int fd)
{
    stat_t status = void;
    return fstat(fd, &status) ? 0 : status.st_ino;
}

struct Line
{
    char[1024] buffer;
    size_t length;

nothrow @nogc:
    void put(char c)
    {
        if (length == buffer.length) flush();
        buffer[length++] = c;
    }

    void text(const(char)[] s)
    {
        foreach (c; s)
        {
            if (c == '\\' || c == '\t' || c == '\n') put('\\');
            put(c == '\t' ? 't' : c == '\n' ? 'n' : c);
        }
    }

    void number(ulong n)
    {
        if (n >= 10) number(n / 10);
        put(cast(char)('0' + n % 10));
    }

    void flush()
    {
        for (size_t sent; sent < length;)
        {
            const wrote = write(events.descriptor("events", O_WRONLY), buffer.ptr + sent, length - sent);
            if (wrote > 0) sent += wrote;
            else if (errno != EINTR) _exit(lostRunner);
        }
        length = 0;
    }
}
