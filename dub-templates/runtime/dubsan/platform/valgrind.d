/// Valgrind client requests. Outside Valgrind each costs a few instructions and does nothing.
/// `etc.valgrind` is no substitute: old druntimes lack it, and it does not link with DMD's shared Phobos.
module dubsan.platform.valgrind;

import dubsan.platform.cpu : sendClientRequest;

nothrow @nogc:

/// The first request code of the tool whose two-letter tag is given, as in `VG_USERREQ_TOOL_BASE`.
enum size_t toolBase(string tag) = tag[0] << 24 | tag[1] << 16;

/// Requests that every tool answers, from `valgrind.h`.
enum Core : size_t
{
    discardTranslations = 0x1002,
    countErrors = 0x1201,
    mallocLikeBlock = 0x1301,
    freeLikeBlock = 0x1302,
    print = 0x1403,
    stackRegister = 0x1501,
    stackDeregister = 0x1502,
    changeErrorDisablement = 0x1801,
}

/// Sends request `code` with up to five integers or pointers. Returns the answer, or 0 if no tool gives one.
size_t request(Args...)(size_t code, Args args) @trusted
if (Args.length <= 5)
{
    size_t[6] words = 0;
    words[0] = code;
    static foreach (i; 0 .. Args.length)
        words[i + 1] = cast(size_t) args[i];
    return sendClientRequest(words.ptr);
}

/// Call after changing `code`, or Valgrind goes on running its translation of the old bytes.
void discardTranslations(const void[] code)
{
    request(Core.discardTranslations, code.ptr, code.length);
}

/// Adds a message to Valgrind's report. `format` is as for `printf`, with no arguments.
void printMessage(const char* format)
{
    size_t[4] noArguments; // a `va_list`
    request(Core.print, format, noArguments.ptr);
}

/// How many errors Valgrind has counted in this process.
size_t errorCount() @safe
{
    return request(Core.countErrors);
}

/// Stops this thread's reports until the matching `unmuteErrors`. Calls nest.
void muteErrors() @safe
{
    request(Core.changeErrorDisablement, 1);
}

/// ditto
void unmuteErrors() @safe
{
    request(Core.changeErrorDisablement, -1);
}
