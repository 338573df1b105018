#include "programs/decoder/quick.h"

#include "programs/decoder/a64.h"

#define CONFIGR_RETURN_STACK (1U << 12)
#define IDR2_WAITS_ARE_TRACED (1U << 31)
#define ADDRESS_IS_TARGET 2

/* From an address up to the first instruction that is not plain, or up to a limit. */
struct block {
	uint32_t count;
	uint32_t word;
	enum a64_kind kind;
};

bool quick_suits(const struct trace_unit *unit)
{
	return !unit->idr8 && !(unit->configr & CONFIGR_RETURN_STACK);
}

void quick_begin(struct quick *quick, const struct trace_unit *units, size_t count)
{
	quick->gave_up = false;
	for (const struct trace_unit *unit = units; unit < units + count; unit++)
		quick->walkers[unit->trace_id] =
			(struct walker){ quick, unit->trace_id,
					 unit->idr2 & IDR2_WAITS_ARE_TRACED &&
						 (unit->idr1 & 0xff0) >= 0x430 };
}

static void emit(const struct walker *walker, ocsd_generic_trace_elem element)
{
	flow_element(walker->quick->flow, 0, walker->trace_id, &element);
}

static void emit_range(struct walker *walker, struct block block, bool taken)
{
	static const uint8_t subtypes[A64_DOUBTFUL] = {
		[A64_CALL] = OCSD_S_INSTR_BR_LINK,
		[A64_INDIRECT_CALL] = OCSD_S_INSTR_BR_LINK,
		[A64_RETURN] = OCSD_S_INSTR_V8_RET,
		[A64_EXCEPTION_RETURN] = OCSD_S_INSTR_V8_ERET,
	};
	struct range range = { walker->address,	     walker->address + 4ULL * block.count,
			       block.count,	     4,
			       subtypes[block.kind], taken };

	flow_range(walker->quick->flow, walker->trace_id, &range);
	walker->address = range.end;
	walker->may_jump = false;
}

/* Its count is 0 if there is no code at all. */
static struct block scan(struct walker *walker, uint64_t limit)
{
	struct flow *flow = walker->quick->flow;
	const struct region *region =
		flow_region(flow, &flow->streams[walker->trace_id], walker->address);
	uint64_t into = walker->address - region->start, room = (region->size - into) / 4;
	struct block block = { 0 };

	if (!region->bytes) {
		emit(walker, (ocsd_generic_trace_elem){ OCSD_GEN_TRC_ELEM_ADDR_NACC,
							.st_addr = walker->address });
		walker->has_address = false;
		return block;
	}
	while (block.kind == A64_PLAIN && block.count < limit) {
		if (block.count == room)
			return (struct block){ 1, 0, A64_DOUBTFUL };
		memcpy(&block.word, region->bytes + into + 4ULL * block.count++,
		       sizeof(block.word));
		block.kind = a64_kind(block.word, walker->waits_are_traced);
	}
	return block;
}

static bool walk_atom(struct walker *walker, bool executed)
{
	struct block block = scan(walker, UINT32_MAX);
	bool taken = executed && block.kind != A64_BARRIER;

	if (!block.count)
		return true;
	if (block.kind == A64_DOUBTFUL || (!executed && block.kind != A64_CONDITIONAL))
		return false;
	emit_range(walker, block, taken);
	if (block.kind >= A64_INDIRECT_JUMP)
		walker->has_address = false;
	else if (taken)
		walker->address += a64_distance(block.word) - 4;
	return true;
}

static bool on_atoms(struct walker *walker, const ocsd_pkt_atom *atoms)
{
	for (unsigned int i = 0; i < atoms->num && walker->has_address && walker->has_context; i++)
		if (!walk_atom(walker, atoms->En_bits >> i & 1))
			return false;
	return true;
}

static bool on_context(struct walker *walker, const etmv4_context_t *context)
{
	if (!context->updated)
		return true;
	walker->has_context = true;
	emit(walker, (ocsd_generic_trace_elem){ OCSD_GEN_TRC_ELEM_PE_CONTEXT,
						.context = { .exception_level = context->EL,
							     .context_id = context->ctxtID,
							     .vmid = context->VMID,
							     .ctxt_id_valid = context->updated_c,
							     .vmid_valid = context->updated_v,
							     .el_valid = true } });
	return context->SF;
}

/* What ran before the exception has no atom: it is all up to the return address. */
static bool end_exception(struct walker *walker, uint64_t resume)
{
	if (walker->returns_to_target)
		walker->address = resume;
	if (walker->address != resume) {
		struct block block;

		if (!walker->has_address || !walker->has_context || walker->address > resume)
			return false;
		block = scan(walker, MIN((resume - walker->address) / 4, UINT32_MAX));
		if (block.kind != A64_PLAIN)
			return false;
		if (block.count)
			emit_range(walker, block, false);
	}
	emit(walker, (ocsd_generic_trace_elem){ OCSD_GEN_TRC_ELEM_EXCEPTION, .en_addr = resume,
						.excep_ret_addr = true,
						.exception_number = walker->exception });
	walker->excepting = false;
	walker->may_jump = true;
	return true;
}

static bool on_address(struct walker *walker, uint64_t address)
{
	bool continuous = !walker->has_address || walker->may_jump || address == walker->address;

	if (address % 4)
		return false;
	if (walker->excepting)
		return end_exception(walker, address);
	walker->address = address;
	walker->has_address = true;
	return continuous;
}

static bool on_other(struct walker *walker, const ocsd_etmv4_i_pkt *packet)
{
	switch (packet->type) {
	case ETM4_PKT_I_ATOM_F1:
	case ETM4_PKT_I_ATOM_F2:
	case ETM4_PKT_I_ATOM_F3:
	case ETM4_PKT_I_ATOM_F4:
	case ETM4_PKT_I_ATOM_F5:
	case ETM4_PKT_I_ATOM_F6:
		return on_atoms(walker, &packet->atom);
	case ETM4_PKT_I_CTXT:
		return on_context(walker, &packet->context);
	case ETM4_PKT_I_TRACE_ON:
		emit(walker, (ocsd_generic_trace_elem){ OCSD_GEN_TRC_ELEM_TRACE_ON });
		walker->may_jump = true;
		return true;
	case ETM4_PKT_I_EXCEPT:
		walker->excepting = true;
		walker->exception = packet->exception_info.exceptionType;
		walker->returns_to_target = packet->exception_info.addr_interp == ADDRESS_IS_TARGET;
		/* Under ETE a reset and a failed transaction have no address. */
		return walker->exception && walker->exception < 0x18;
	case ETM4_PKT_I_ASYNC:
	case ETM4_PKT_I_TRACE_INFO:
	case ETM4_PKT_I_TIMESTAMP:
	case ETM4_PKT_I_EXCEPT_RTN:
	case ETM4_PKT_I_EVENT:
	case ETM4_PKT_I_IGNORE:
	case ETM4_PKT_I_INCOMPLETE_EOT:
		return true;
	default:
		return false;
	}
}

static bool on_packet(struct walker *walker, const ocsd_etmv4_i_pkt *packet)
{
	switch (packet->type) {
	case ETM4_PKT_I_ADDR_CTXT_L_32IS0:
	case ETM4_PKT_I_ADDR_CTXT_L_64IS0:
		return on_context(walker, &packet->context) &&
		       on_address(walker, packet->v_addr.val);
	case ETM4_PKT_I_ADDR_MATCH:
	case ETM4_PKT_I_ADDR_S_IS0:
	case ETM4_PKT_I_ADDR_L_32IS0:
	case ETM4_PKT_I_ADDR_L_64IS0:
		return on_address(walker, packet->v_addr.val);
	default:
		return !walker->excepting && on_other(walker, packet);
	}
}

ocsd_datapath_resp_t quick_packet(const void *context, ocsd_datapath_op_t operation,
				  ocsd_trc_index_t index, const void *data)
{
	struct walker *walker = (struct walker *)context;
	const ocsd_etmv4_i_pkt *packet = data;

	/* A sink marks where it lost trace with a barrier, at which the library resets. */
	if (operation == OCSD_OP_RESET) {
		emit(walker, (ocsd_generic_trace_elem){ OCSD_GEN_TRC_ELEM_NO_SYNC });
		*walker = (struct walker){ walker->quick, walker->trace_id,
					   walker->waits_are_traced };
	}
	if (operation != OCSD_OP_DATA || walker->quick->gave_up)
		return OCSD_RESP_CONT;
	if (walker->phase == WALKING)
		walker->quick->gave_up = !on_packet(walker, packet);
	else if (packet->type == (walker->phase ? ETM4_PKT_I_TRACE_INFO : ETM4_PKT_I_ASYNC))
		walker->phase++;
	return OCSD_RESP_CONT;
}
