<?xml version="1.0"?>
<valgrindoutput>
<protocolversion>6</protocolversion>
<protocoltool>memcheck</protocoltool>
<preamble>
  <line>Memcheck, a memory error detector</line>
  <line>Copyright (C) 2002-2026, and GNU GPL'd, by Julian Seward et al.</line>
  <line>Using Valgrind-3.27.1 and LibVEX; rerun with -h for copyright info</line>
  <line>Command: ./plain ulpfs</line>
</preamble>
<pid>15143</pid>
<ppid>15068</ppid>
<tool>memcheck</tool>
<args>
  <vargv>
    <exe>/opt/bin/valgrind</exe>
    <arg>-q</arg>
    <arg>--tool=memcheck</arg>
    <arg>--xml=yes</arg>
    <arg>--xml-file=o.xml</arg>
    <arg>--demangle=no</arg>
    <arg>--num-callers=2</arg>
    <arg>--leak-check=full</arg>
    <arg>--show-leak-kinds=definite,indirect,possible</arg>
    <arg>--track-origins=yes</arg>
  </vargv>
  <argv>
    <exe>./plain</exe>
    <arg>ulpfs</arg>
  </argv>
</args>
<status>
  <state>RUNNING</state>
  <time>00:00:00:00.103 </time>
</status>
<error>
  <unique>0x0</unique>
  <tid>1</tid>
  <kind>UninitCondition</kind>
  <what>Conditional jump or move depends on uninitialised value(s)</what>
  <stack>
    <frame><ip>0x400154B</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>27</line></frame>
  </stack>
  <auxwhat>Uninitialised value was created by a heap allocation</auxwhat>
  <stack>
    <frame><ip>0x4847744</ip><obj>/opt/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x40013B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
</error>
<error>
  <unique>0x1</unique>
  <tid>1</tid>
  <kind>SyscallParam</kind>
  <what>Syscall param write(buf) points to uninitialised byte(s)</what>
  <stack>
    <frame><ip>0x4962350</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>write</fn><dir>./io/../sysdeps/unix/sysv/linux</dir><file>write.c</file><line>26</line></frame>
    <frame><ip>0x4001577</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>27</line></frame>
  </stack>
  <auxwhat>Address 0x4a4f040 is 0 bytes inside a block of size 8 alloc'd</auxwhat>
  <stack>
    <frame><ip>0x4847744</ip><obj>/opt/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x40013B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
  <auxwhat>Uninitialised value was created by a heap allocation</auxwhat>
  <stack>
    <frame><ip>0x4847744</ip><obj>/opt/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x40013B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
</error>
<error>
  <unique>0x2</unique>
  <tid>1</tid>
  <kind>InvalidRead</kind>
  <what>Invalid read of size 4</what>
  <stack>
    <frame><ip>0x4001446</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>17</line></frame>
  </stack>
  <auxwhat>Address 0x4a4f040 is 0 bytes inside a block of size 8 free'd</auxwhat>
  <stack>
    <frame><ip>0x484A8EB</ip><obj>/opt/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>free</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>950</line></frame>
    <frame><ip>0x4001441</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>17</line></frame>
  </stack>
  <auxwhat>Block was alloc'd at</auxwhat>
  <stack>
    <frame><ip>0x4847744</ip><obj>/opt/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x40013B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
</error>
<error>
  <unique>0x3</unique>
  <tid>1</tid>
  <kind>InvalidWrite</kind>
  <what>Invalid write of size 4</what>
  <stack>
    <frame><ip>0x4001508</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>24</line></frame>
  </stack>
  <auxwhat>Address 0x0 is not stack'd, malloc'd or (recently) free'd</auxwhat>
</error>
<fatal_signal>
  <tid>1</tid>
  <signo>11</signo>
  <signame>SIGSEGV</signame>
  <sicode>1</sicode>
  <event>Access not within mapped region</event>
  <siaddr>0x0</siaddr>
  <stack>
    <frame><ip>0x4001508</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>24</line></frame>
  </stack>
</fatal_signal>
<status>
  <state>FINISHED</state>
  <time>00:00:00:00.574 </time>
</status>
<error>
  <unique>0x4</unique>
  <tid>1</tid>
  <kind>Leak_IndirectlyLost</kind>
  <xwhat>
    <text>40 bytes in 1 blocks are indirectly lost in loss record 1 of 3</text>
    <leakedbytes>40</leakedbytes>
    <leakedblocks>1</leakedblocks>
  </xwhat>
  <stack>
    <frame><ip>0x4847744</ip><obj>/opt/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x4001297</ip><obj>/app/plain</obj><fn>_D4bugs4leakFZv</fn><dir>/app</dir><file>bugs.d</file><line>7</line></frame>
  </stack>
</error>
<error>
  <unique>0x5</unique>
  <tid>1</tid>
  <kind>Leak_DefinitelyLost</kind>
  <xwhat>
    <text>56 (16 direct, 40 indirect) bytes in 1 blocks are definitely lost in loss record 2 of 3</text>
    <leakedbytes>56</leakedbytes>
    <leakedblocks>1</leakedblocks>
  </xwhat>
  <stack>
    <frame><ip>0x4847744</ip><obj>/opt/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x4001281</ip><obj>/app/plain</obj><fn>_D4bugs4leakFZv</fn><dir>/app</dir><file>bugs.d</file><line>7</line></frame>
  </stack>
</error>
<error>
  <unique>0x6</unique>
  <tid>1</tid>
  <kind>Leak_PossiblyLost</kind>
  <xwhat>
    <text>64 bytes in 1 blocks are possibly lost in loss record 3 of 3</text>
    <leakedbytes>64</leakedbytes>
    <leakedblocks>1</leakedblocks>
  </xwhat>
  <stack>
    <frame><ip>0x4847744</ip><obj>/opt/libexec/valgrind/vgpreload_memcheck-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x40014E3</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>23</line></frame>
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
