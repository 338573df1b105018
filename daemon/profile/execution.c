#include "profile/execution.h"

#include <string.h>

void stack_fold(struct stack *stack, const char *const *names)
{
	char folded[FOLDED_BYTES], *end = folded + FOLDED_BYTES, *at = end;

	for (size_t i = 0; i < stack->depth; i++) {
		const char *name = names[i] ?: NO_NAME;
		size_t length = strlen(name);

		if (length >= (size_t)(at - folded))
			break;
		*--at = i ? ';' : '\0';
		at -= length;
		for (size_t j = 0; j < length; j++)
			at[j] = name[j] == ';' ? ':' : name[j];
	}
	stack->folded[0] = '\0';
	memcpy(stack->folded, at, end - at);
}

void stack_unfold(struct stack *stack, const char **names)
{
	char *name = NULL;

	for (size_t i = 0; i < stack->depth; i++) {
		names[i] = NULL;
		if (name == stack->folded)
			continue;
		name = strrchr(stack->folded, ';');
		if (name)
			*name++ = '\0';
		name = name ?: stack->folded;
		if (name[0] && strcmp(name, NO_NAME) != 0)
			names[i] = name;
	}
}
