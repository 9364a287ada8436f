<?xml version="1.0"?>
<valgrindoutput>
<protocolversion>6</protocolversion>
<protocoltool>helgrind</protocoltool>
<preamble>
  <line>Helgrind, a thread error detector</line>
  <line>Copyright (C) 2007-2026, and GNU GPL'd, by OpenWorks LLP et al.</line>
  <line>Using Valgrind-3.27.1 and LibVEX; rerun with -h for copyright info</line>
  <line>Command: ./plain HLU</line>
</preamble>
<pid>15144</pid>
<ppid>15068</ppid>
<tool>helgrind</tool>
<args>
  <vargv>
    <exe>/opt/bin/valgrind</exe>
    <arg>-q</arg>
    <arg>--tool=helgrind</arg>
    <arg>--xml=yes</arg>
    <arg>--xml-file=o.xml</arg>
    <arg>--demangle=no</arg>
    <arg>--num-callers=2</arg>
  </vargv>
  <argv>
    <exe>./plain</exe>
    <arg>HLU</arg>
  </argv>
</args>
<status>
  <state>RUNNING</state>
  <time>00:00:00:00.018 </time>
</status>
<announcethread>
  <hthreadid>2</hthreadid>
  <stack>
    <frame><ip>0x497BB3F</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>clone</fn><dir>./misc/../sysdeps/unix/sysv/linux/x86_64</dir><file>clone.S</file><line>76</line></frame>
    <frame><ip>0x497C988</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>__clone_internal</fn><dir>./misc/../sysdeps/unix/sysv/linux</dir><file>clone-internal.c</file><line>83</line></frame>
  </stack>
</announcethread>
<announcethread>
  <hthreadid>1</hthreadid>
  <isrootthread></isrootthread>
</announcethread>
<error>
  <unique>0x0</unique>
  <tid>2</tid>
  <kind>Race</kind>
  <xwhat>
    <text>Possible data race during write of size 4 at 0x4A58040 by thread #2</text>
    <hthreadid>2</hthreadid>
  </xwhat>
  <stack>
    <frame><ip>0x400123A</ip><obj>/app/plain</obj><fn>poke</fn><dir>/app</dir><file>bugs.d</file><line>5</line></frame>
    <frame><ip>0x4857997</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>mythread_wrapper</fn><dir>/src/helgrind</dir><file>hg_intercepts.c</file><line>416</line></frame>
  </stack>
  <xauxwhat>
    <text>This conflicts with a previous write of size 4 by thread #1</text>
    <hthreadid>1</hthreadid>
  </xauxwhat>
  <stack>
    <frame><ip>0x40015E8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>29</line></frame>
  </stack>
  <auxwhat>Address 0x4a58040 is 0 bytes inside a block of size 8 alloc'd</auxwhat>
  <stack>
    <frame><ip>0x484A744</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x40013B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
  <auxwhat>Block was alloc'd by thread #1</auxwhat>
</error>
<error>
  <unique>0x1</unique>
  <tid>1</tid>
  <kind>LockOrder</kind>
  <xwhat>
    <text>Thread #1: lock order "0x4004080 before 0x40040A8" violated</text>
    <hthreadid>1</hthreadid>
  </xwhat>
  <stack>
    <frame><ip>0x4853DCC</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>mutex_lock_WRK</fn><dir>/src/helgrind</dir><file>hg_intercepts.c</file><line>1009</line></frame>
    <frame><ip>0x4001371</ip><obj>/app/plain</obj><fn>_D4bugs5orderFPS4core3sys5posixQk5types15pthread_mutex_tQBqZv</fn><dir>/app</dir><file>bugs.d</file><line>11</line></frame>
  </stack>
  <auxwhat>Required order was established by acquisition of lock at 0x4004080</auxwhat>
  <stack>
    <frame><ip>0x4853DCC</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>mutex_lock_WRK</fn><dir>/src/helgrind</dir><file>hg_intercepts.c</file><line>1009</line></frame>
    <frame><ip>0x4001368</ip><obj>/app/plain</obj><fn>_D4bugs5orderFPS4core3sys5posixQk5types15pthread_mutex_tQBqZv</fn><dir>/app</dir><file>bugs.d</file><line>11</line></frame>
  </stack>
  <auxwhat>followed by a later acquisition of lock at 0x40040A8</auxwhat>
  <stack>
    <frame><ip>0x4853DCC</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>mutex_lock_WRK</fn><dir>/src/helgrind</dir><file>hg_intercepts.c</file><line>1009</line></frame>
    <frame><ip>0x4001371</ip><obj>/app/plain</obj><fn>_D4bugs5orderFPS4core3sys5posixQk5types15pthread_mutex_tQBqZv</fn><dir>/app</dir><file>bugs.d</file><line>11</line></frame>
  </stack>
  <auxwhat>Lock at 0x100238DC00 was first observed</auxwhat>
  <stack>
    <frame><ip>0x4859188</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>pthread_mutex_init</fn><dir>/src/helgrind</dir><file>hg_intercepts.c</file><line>828</line></frame>
    <frame><ip>0x400164B</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>31</line></frame>
  </stack>
  <auxwhat>Lock at 0x100238DCC0 was first observed</auxwhat>
  <stack>
    <frame><ip>0x4859188</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>pthread_mutex_init</fn><dir>/src/helgrind</dir><file>hg_intercepts.c</file><line>828</line></frame>
    <frame><ip>0x400165B</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>31</line></frame>
  </stack>
</error>
<error>
  <unique>0x2</unique>
  <tid>1</tid>
  <kind>UnlockUnlocked</kind>
  <xwhat>
    <text>Thread #1 unlocked a not-locked lock at 0x4004080</text>
    <hthreadid>1</hthreadid>
  </xwhat>
  <stack>
    <frame><ip>0x485451D</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>mutex_unlock_WRK</fn><dir>/src/helgrind</dir><file>hg_intercepts.c</file><line>1255</line></frame>
    <frame><ip>0x40016A1</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>32</line></frame>
  </stack>
  <auxwhat>Lock at 0x100238DC00 was first observed</auxwhat>
  <stack>
    <frame><ip>0x4859188</ip><obj>/opt/libexec/valgrind/vgpreload_helgrind-amd64-linux.so</obj><fn>pthread_mutex_init</fn><dir>/src/helgrind</dir><file>hg_intercepts.c</file><line>828</line></frame>
    <frame><ip>0x400164B</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>31</line></frame>
  </stack>
</error>
<status>
  <state>FINISHED</state>
  <time>00:00:00:00.460 </time>
</status>
<errorcounts>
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
