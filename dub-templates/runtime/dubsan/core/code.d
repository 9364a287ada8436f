/// Code addresses in a form that means the same in every process: a file, and an offset into it.
module dubsan.core.code;

import core.sys.linux.elf : PT_LOAD;
import core.sys.linux.link : dl_iterate_phdr, dl_phdr_info;
import dubsan.core.port;

/// A unittest, or the lambda in which unit-threaded wraps one.
alias Test = void function(void* context);

void invoke(Test test)
{
    // The lambda reads no variable, but may walk the chain of enclosing frames. Here every link leads back.
    void*[8] frames;
    frames[] = frames.ptr;
    test(frames.ptr);
}

nothrow @nogc:

/// A place in the program or in a shared library.
struct Place
{
    size_t object; /// its position in load order
    const(char)[] path; /// empty for the program itself
    size_t offset;
}

Place placeOf(const void* address)
{
    static struct Search { size_t address; Place found; }
    static extern (C) int visit(dl_phdr_info* object, size_t, void* context)
    {
        auto search = cast(Search*) context;
        const offset = search.address - object.dlpi_addr;
        foreach (ref segment; object.dlpi_phdr[0 .. object.dlpi_phnum])
            if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz)
            {
                search.found.path = object.dlpi_name.text;
                search.found.offset = offset;
                return 1;
            }
        search.found.object++;
        return 0;
    }

    auto search = Search(cast(size_t) address);
    dl_iterate_phdr(&visit, &search);
    return search.found;
}

/// The reverse of `placeOf`.
void* addressOf(size_t object, size_t offset)
{
    static struct Search { size_t remaining, base; }
    static extern (C) int visit(dl_phdr_info* object, size_t, void* context)
    {
        auto search = cast(Search*) context;
        search.base = object.dlpi_addr;
        return search.remaining-- == 0;
    }

    auto search = Search(object);
    dl_iterate_phdr(&visit, &search);
    return cast(void*)(search.base + offset);
}

void sendFrame(const void* address)
{
    const place = placeOf(address);
    if (place.offset) send("frame", place.path, place.offset);
}

/// Sends the calling thread's stack. In a signal handler, `interrupted` is where the signal struck.
void sendStack(const void* interrupted = null)
{
    void*[64] buffer = void;
    auto frames = buffer[0 .. backtrace(buffer.ptr, buffer.length)];
    if (interrupted) sendFrame(interrupted);
    foreach (i, frame; frames)
        if (frame is interrupted)
        {
            frames = frames[i + 1 .. $];
            break;
        }
    foreach (frame; frames) sendFrame(frame - 1); // a return address may lie on the line after its call
}

/// The first `backtrace` loads a library, which is no job for a signal handler.
void prepareUnwinder()
{
    void* frame;
    backtrace(&frame, 1);
}

private extern (C) int backtrace(void** frames, int size);
