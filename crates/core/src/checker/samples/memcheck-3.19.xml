<?xml version="1.0"?>
<valgrindoutput>
<protocolversion>4</protocolversion>
<protocoltool>memcheck</protocoltool>
<preamble>
  <line>Memcheck, a memory error detector</line>
  <line>Copyright (C) 2002-2022, and GNU GPL'd, by Julian Seward et al.</line>
  <line>Using Valgrind-3.19.0 and LibVEX; rerun with -h for copyright info</line>
  <line>Command: ./plain uold</line>
</preamble>
<pid>15138</pid>
<ppid>15068</ppid>
<tool>memcheck</tool>
<args>
  <vargv>
    <exe>/usr/bin/valgrind.bin</exe>
    <arg>-q</arg>
    <arg>--tool=memcheck</arg>
    <arg>--xml=yes</arg>
    <arg>--xml-file=o.xml</arg>
    <arg>--demangle=no</arg>
    <arg>--num-callers=2</arg>
    <arg>--leak-check=full</arg>
    <arg>--show-leak-kinds=definite,indirect,possible</arg>
  </vargv>
  <argv>
    <exe>./plain</exe>
    <arg>uold</arg>
  </argv>
</args>
<status>
  <state>RUNNING</state>
  <time>00:00:00:00.032 </time>
</status>
<error>
  <unique>0x0</unique>
  <tid>1</tid>
  <kind>UninitCondition</kind>
  <what>Conditional jump or move depends on uninitialised value(s)</what>
  <stack>
    <frame><ip>0x10954B</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>27</line></frame>
  </stack>
</error>
<error>
  <unique>0x1</unique>
  <tid>1</tid>
  <kind>SyscallParam</kind>
  <what>Syscall param write(buf) points to uninitialised byte(s)</what>
  <stack>
    <frame><ip>0x4953350</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>write</fn><dir>./io/../sysdeps/unix/sysv/linux</dir><file>write.c</file><line>26</line></frame>
    <frame><ip>0x109577</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>27</line></frame>
  </stack>
  <auxwhat>Address 0x4a40040 is 0 bytes inside a block of size 8 alloc'd</auxwhat>
  <stack>
    <frame><ip>0x48417B4</ip><obj>/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn></frame>
    <frame><ip>0x1093B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
</error>
<error>
  <unique>0x2</unique>
  <tid>1</tid>
  <kind>InvalidWrite</kind>
  <what>Invalid write of size 4</what>
  <stack>
    <frame><ip>0x109487</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>19</line></frame>
  </stack>
  <auxwhat>Address 0x4a40048 is 0 bytes after a block of size 8 alloc'd</auxwhat>
  <stack>
    <frame><ip>0x48417B4</ip><obj>/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn></frame>
    <frame><ip>0x1093B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
</error>
<error>
  <unique>0x3</unique>
  <tid>1</tid>
  <kind>InvalidFree</kind>
  <what>Invalid free() / delete / delete[] / realloc()</what>
  <stack>
    <frame><ip>0x484417B</ip><obj>/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>free</fn></frame>
    <frame><ip>0x109473</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>18</line></frame>
  </stack>
  <auxwhat>Address 0x4a40040 is 0 bytes inside a block of size 8 free'd</auxwhat>
  <stack>
    <frame><ip>0x484417B</ip><obj>/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>free</fn></frame>
    <frame><ip>0x10946A</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>18</line></frame>
  </stack>
  <auxwhat>Block was alloc'd at</auxwhat>
  <stack>
    <frame><ip>0x48417B4</ip><obj>/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn></frame>
    <frame><ip>0x1093B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
</error>
<status>
  <state>FINISHED</state>
  <time>00:00:00:00.513 </time>
</status>
<error>
  <unique>0x4</unique>
  <tid>1</tid>
  <kind>Leak_IndirectlyLost</kind>
  <xwhat>
    <text>40 bytes in 1 blocks are indirectly lost in loss record 1 of 2</text>
    <leakedbytes>40</leakedbytes>
    <leakedblocks>1</leakedblocks>
  </xwhat>
  <stack>
    <frame><ip>0x48417B4</ip><obj>/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn></frame>
    <frame><ip>0x109297</ip><obj>/app/plain</obj><fn>_D4bugs4leakFZv</fn><dir>/app</dir><file>bugs.d</file><line>7</line></frame>
  </stack>
</error>
<error>
  <unique>0x5</unique>
  <tid>1</tid>
  <kind>Leak_DefinitelyLost</kind>
  <xwhat>
    <text>56 (16 direct, 40 indirect) bytes in 1 blocks are definitely lost in loss record 2 of 2</text>
    <leakedbytes>56</leakedbytes>
    <leakedblocks>1</leakedblocks>
  </xwhat>
  <stack>
    <frame><ip>0x48417B4</ip><obj>/usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn></frame>
    <frame><ip>0x109281</ip><obj>/app/plain</obj><fn>_D4bugs4leakFZv</fn><dir>/app</dir><file>bugs.d</file><line>7</line></frame>
  </stack>
</error>
<errorcounts>
  <pair>
    <count>1</count>
    <unique>0x3</unique>
  </pair>
  <pair>
    <count>1</count>
    <unique>0x2</unique>
  </pair>
  <pair>
    <count>1</count>
    <unique>0x1</unique>
  </pair>
  <pair>
    <count>1</count>
    <unique>0x0</unique>
  </pair>
</errorcounts>
</valgrindoutput>
