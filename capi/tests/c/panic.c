int ucs_empty_function_do_assert(void);

int main(void)
{
    return ucs_empty_function_do_assert();
}
