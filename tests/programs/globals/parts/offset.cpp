thread_local double offset = 1;
