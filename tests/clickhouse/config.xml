<!-- A small server in the working directory. servers.c adds its ports and its cluster. -->
<yandex>
    <logger><level>warning</level><console>1</console></logger>
    <listen_host>127.0.0.1</listen_host>
    <path>./data/</path>
    <users_config>users.xml</users_config>
    <mark_cache_size>16777216</mark_cache_size>
</yandex>
