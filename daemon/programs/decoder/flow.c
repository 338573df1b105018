#include "programs/decoder/flow.h"

#include "formats/trace_unit.h"

enum { EXCEPTION_IRQ = 14, EXCEPTION_FIQ = 15 };

void flow_begin(struct flow *flow, const struct job *job, const struct trace_unit *units,
		size_t unit_count, bool follow)
{
	for (size_t i = 0; i < unit_count; i++)
		flow->streams[units[i].trace_id] =
			(struct stream){ units[i].configr, job->tid, job->tid };
	flow->followed = follow ? job->trace_id : 0;
	flow->run.count = 0;
	flow->run.end = 0;
	flow->interrupted = false;
	flow->tally->counts.tid = job->tid;
}

uint32_t flow_read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
			uint8_t trace_id, uint32_t size, uint8_t *out)
{
	struct flow *flow = (struct flow *)context;
	const struct region *region =
		flow_region(flow, &flow->streams[trace_id % TRACE_ID_LIMIT], address);

	if (!region->bytes)
		return 0;
	size = MIN(size, region->size - (address - region->start));
	memcpy(out, region->bytes + (address - region->start), size);
	return size;
}

/* Nothing is known of where the last range led. */
static void gap(struct flow *flow, struct stream *stream)
{
	if (stream->waiting)
		tally_log(flow->tally, &stream->step);
	stream->waiting = false;
}

static enum branch_kind kind_of(const struct range *range)
{
	if (range->last_subtype == OCSD_S_INSTR_BR_LINK)
		return BRANCH_CALL;
	if (range->last_subtype == OCSD_S_INSTR_V8_RET ||
	    range->last_subtype == OCSD_S_INSTR_V7_IMPLIED_RET)
		return BRANCH_RETURN;
	return BRANCH_JUMP;
}

static void follow_branch(struct flow *flow, struct stream *stream, uint64_t target)
{
	if (stream->waiting && stream->step.count & LOGGED_TAKEN) {
		stream->branch.to = target;
		run_add(&flow->run, stream->branch);
	}
}

static void follow_range(struct flow *flow, struct stream *stream, const struct range *range)
{
	if (!stream->waiting)
		flow->run.count = 0;
	follow_branch(flow, stream, range->start);
	stream->branch = (struct branch){ range->end - range->last_size, 0, kind_of(range),
					  range->last_size };
	flow->run.tid = stream->tid;
	flow->run.end = range->taken ? 0 : range->end;
	if (range->last_subtype == OCSD_S_INSTR_V8_ERET || range->start >> 63 == 0)
		flow->interrupted = false;
}

void flow_range(struct flow *flow, uint8_t trace_id, const struct range *range)
{
	struct stream *stream = &flow->streams[trace_id];
	const struct region *region = flow_region(flow, stream, range->start);
	uint32_t first = region_offset(region, range->start);

	if (!region->bytes || !range->instructions) {
		gap(flow, stream);
		return;
	}
	if (trace_id == flow->followed)
		follow_range(flow, stream, range);
	if (stream->waiting) {
		stream->step.next = first;
		stream->step.next_image = region->image;
		stream->step.end = stream->step.count & LOGGED_TAKEN ? STEP_TAKEN : STEP_THROUGH;
		tally_log(flow->tally, &stream->step);
	}
	stream->step = (struct step){
		.first = first,
		.last = first + (range->end - range->start) - range->last_size,
		.image = region->image,
		.count = trace_id | (range->taken ? LOGGED_TAKEN : 0),
		.instructions = range->instructions,
	};
	stream->waiting = true;
	flow->tally->counts.tid = stream->tid;
}

static void on_range(struct flow *flow, uint8_t trace_id, const ocsd_generic_trace_elem *element)
{
	bool branch = element->last_i_type == OCSD_INSTR_BR ||
		      element->last_i_type == OCSD_INSTR_BR_INDIRECT;

	flow_range(flow, trace_id,
		   &(struct range){ element->st_addr, element->en_addr, element->num_instr_range,
				    element->last_instr_sz, element->last_i_subtype,
				    branch && element->last_instr_exec });
}

static void on_exception(struct flow *flow, uint8_t trace_id,
			 const ocsd_generic_trace_elem *element)
{
	struct stream *stream = &flow->streams[trace_id];
	uint32_t number = element->exception_number;

	flow->tally->counts.exceptions++;
	if (trace_id == flow->followed && stream->waiting && element->excep_ret_addr) {
		follow_branch(flow, stream, element->en_addr);
		flow->run.end = element->en_addr;
		if (number == EXCEPTION_IRQ || number == EXCEPTION_FIQ) {
			flow->before_interrupt = flow->run;
			flow->interrupted = true;
		}
	}
	gap(flow, stream);
}

/* Nothing tells a guest's EL0 from its VMM's, so all the EL0 of a vCPU's thread is taken for that.
 */
static bool is_in_guest(struct flow *flow, uint32_t tid, ocsd_ex_level level)
{
	if (level > ocsd_EL1)
		return false;
	for (size_t i = 0; i < MIN(flow->vcpu_count, VCPU_LIMIT); i++)
		if (flow->vcpus[i] == tid)
			return true;
	if (level == ocsd_EL1)
		flow->vcpus[flow->vcpu_count++ % VCPU_LIMIT] = tid;
	return level == ocsd_EL1;
}

/* Under VHE the thread is traced as the VMID, and EL1 is some guest's kernel. */
static void on_context(struct flow *flow, struct stream *stream, const ocsd_pe_context *context)
{
	bool vhe = stream->configr & CONFIGR_VMID_IS_CONTEXT;
	uint32_t tid = stream->tid;

	if (vhe && context->vmid_valid)
		tid = context->vmid;
	else if (!vhe && stream->configr & CONFIGR_CONTEXT_ID && context->ctxt_id_valid)
		tid = context->context_id;
	if (tid != stream->tid)
		gap(flow, stream);
	stream->tid = tid;
	stream->space =
		vhe && context->el_valid && is_in_guest(flow, tid, context->exception_level) ?
			GUEST_THREAD :
			tid;
	stream->region.size = 0;
}

static void distrust(struct flow *flow, uint8_t trace_id)
{
	flow->streams[trace_id].waiting = false;
	if (trace_id == flow->followed) {
		flow->run.count = 0;
		flow->interrupted = false;
	}
}

/* Not every bad packet is logged, so the last error may be one that was seen before. */
static bool code_was_wrong(struct flow *flow)
{
#ifdef OCSD_OPFLG_N_UNCOND_DIR_BR_CHK
	ocsd_trc_index_t index = 0;
	char message[8];
	ocsd_err_t error = ocsd_get_last_err(&index, &(uint8_t){ 0 }, message, sizeof(message));
	bool fresh = index != flow->error_index;

	flow->error_index = index;
	return fresh && (error == OCSD_ERR_INVALID_OPCODE || error == OCSD_ERR_BAD_DECODE_IMAGE);
#else
	return false;
#endif
}

static void on_lost_sync(struct flow *flow, uint8_t trace_id, unsync_info_t why)
{
	struct stream *stream = &flow->streams[trace_id];
	bool wrong_code = code_was_wrong(flow);

#ifdef OCSD_OPFLG_N_UNCOND_DIR_BR_CHK
	wrong_code |= why == UNSYNC_BAD_IMAGE;
#endif
	if (!wrong_code && why != UNSYNC_BAD_PACKET) {
		gap(flow, stream);
		return;
	}
	if (wrong_code)
		tally_miss(flow->tally, stream->step.image, MISS_MISMATCH);
	++*(wrong_code ? &flow->tally->counts.mismatches : &flow->tally->counts.corruptions);
	tally_distrust(flow->tally, trace_id);
	distrust(flow, trace_id);
}

void flow_fail(struct flow *flow)
{
	++*(code_was_wrong(flow) ? &flow->tally->counts.mismatches :
				   &flow->tally->counts.corruptions);
	tally_distrust(flow->tally, 0);
	for (uint8_t id = 0; id < TRACE_ID_LIMIT; id++)
		distrust(flow, id);
}

static void on_missing_code(struct flow *flow, struct stream *stream, uint64_t address)
{
	const struct region *region = flow_region(flow, stream, address);

	tally_miss(flow->tally, region->image, region->reason ?: MISS_NOT_CODE);
	gap(flow, stream);
}

static void on_other(struct flow *flow, uint8_t trace_id, const ocsd_generic_trace_elem *element)
{
	struct stream *stream = &flow->streams[trace_id];

	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		on_context(flow, stream, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		on_exception(flow, trace_id, element);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		on_missing_code(flow, stream, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
		on_lost_sync(flow, trace_id, element->unsync_eot_info);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		flow->tally->counts.overflows += element->trace_on_reason == TRACE_ON_OVERFLOW;
		gap(flow, stream);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		gap(flow, stream);
		break;
	default:
		break;
	}
}

ocsd_datapath_resp_t flow_element(const void *context, ocsd_trc_index_t index, uint8_t trace_id,
				  const ocsd_generic_trace_elem *element)
{
	if (trace_id >= TRACE_ID_LIMIT)
		return OCSD_RESP_CONT;
	if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)
		on_range((struct flow *)context, trace_id, element);
	else
		on_other((struct flow *)context, trace_id, element);
	return OCSD_RESP_CONT;
}

const struct run *flow_end(struct flow *flow)
{
	for (size_t id = 0; id < TRACE_ID_LIMIT; id++)
		gap(flow, &flow->streams[id]);
	return flow->interrupted ? &flow->before_interrupt : &flow->run;
}
