# shellcheck shell=bash
# Leader election between two replicas.

leader_scenarios() {
	with_example
	scenario \
		exactly_one_of_two_replicas_leads \
		a_standby_exits_at_once_and_leaves_the_lease_alone \
		a_clean_stop_hands_over_without_waiting \
		the_standby_finishes_a_killed_leaders_rollout \
		a_leader_that_cannot_renew_exits_in_time
}

lease_seconds=8

set_replicas() { in_system scale deployment/runnel-operator --replicas="$1"; }

# The Lease's holder, as pod/NAME.
leader_pod() {
	local holder
	holder=$(lease holderIdentity) && echo "pod/${holder%_*}"
}

standby_pod() { operator_pods | grep -vx "$(leader_pod)"; }

# container POD PATH
container() { in_system get "$1" -o "jsonpath={.status.containerStatuses[0].$2}"; }

standby_log() { in_system logs "$(standby_pod)"; }

await_a_leader_and_a_standby() {
	in_system rollout status deployment/runnel-operator --timeout="${patience:?}s"
	eventually prints 2 operator_count
	eventually prints "*standing by*" standby_log
	eventually prints "*watching Pipelines*" operator_log
}

# Even a forced deletion sends SIGTERM first, on which the leader would release the Lease. So this
# signals the container's process, and fails if that is on another machine.
kill_container() {
	local id cgroup
	id=$(container "$1" containerID) && [[ $id == *://?* ]] || return
	cgroup=$(grep -lsF "${id#*://}" /proc/[0-9]*/cgroup || true)
	[[ $cgroup =~ ^/proc/([0-9]+)/cgroup$ ]] && kill -KILL "${BASH_REMATCH[1]}"
}

worker_checkpoints_every() {
	field "configmap/${child:?}" .data | grep -E "checkpoint_interval_sec[^0-9]{1,6}$1"
}

may_it() {
	in_system auth can-i --as="system:serviceaccount:${system:?}:runnel-operator" "$@" || true
}

exactly_one_of_two_replicas_leads() {
	deploy_chart upgrade helm/runnel \
		--set "operator.replicas=2,operator.leaseDuration=${lease_seconds}s"
	await_a_leader_and_a_standby
	prints "$lease_seconds" lease leaseDurationSeconds
	a_deleted_child_comes_back
	prints "*leading as*creating the ConfigMap*" in_system logs "$(leader_pod)"
	standby_log >"${work:?}/standby.log"
	prints "" sed -nE '/leading|watching|creating/p' "$work/standby.log"

	prints yes may_it update leases/runnel-operator
	prints no may_it create leases/another
	prints no may_it update leases/runnel-operator --namespace default
}

a_standby_exits_at_once_and_leaves_the_lease_alone() {
	local holder standby
	holder=$(lease holderIdentity)
	standby=$(standby_pod)
	in_system patch "$standby" -p '{"metadata": {"finalizers": ["runnel.dev/e2e"]}}'
	in_system delete "$standby" --grace-period=2 --wait=false
	eventually prints "?*" container "$standby" state.terminated.exitCode
	container "$standby" state.terminated.exitCode >"$work/status"
	in_system patch "$standby" --type=merge -p '{"metadata": {"finalizers": null}}'
	prints 0 cat "$work/status"
	prints "$holder" lease holderIdentity
	await_a_leader_and_a_standby
}

a_clean_stop_hands_over_without_waiting() {
	local leader transitions
	leader=$(leader_pod)
	transitions=$(lease leaseTransitions)
	in_system delete "$leader"
	eventually prints $((transitions + 1)) lease leaseTransitions
	eventually prints "*leading as*was free*" in_system logs "$(leader_pod)"
	await_a_leader_and_a_standby
}

# One change is under way when the leader dies, and another comes while no one leads. Scaling down
# removes the dead leader's pod, so that its next container cannot win instead of the standby.
the_standby_finishes_a_killed_leaders_rollout() {
	local leader standby worker outcome="had expired"
	leader=$(leader_pod)
	standby=$(standby_pod)
	worker=$(pods_of "${pipeline:?}")
	in_system annotate "$leader" controller.kubernetes.io/pod-deletion-cost=-1

	send 500
	edit "$pipeline" '{"spec": {"configOverride": {"checkpoint_interval_sec": 3}}}'
	eventually worker_checkpoints_every 3
	if ! kill_container "$leader"; then
		[[ ${E2E_CONTEXT:?} != local ]] # there, the process is always within reach
		in_system delete "$leader" --force --grace-period=0
		outcome=""
	fi
	edit "$pipeline" '{"spec": {"configOverride": {"checkpoint_interval_sec": 2}}}'
	set_replicas 1
	send 500

	eventually prints "*leading as*$outcome*" in_system logs "$standby"
	becomes "$pipeline" "Running Running"
	worker_checkpoints_every 2
	has_another_pod_than "$worker"
	eventually table_is_right
	prints "$standby" leader_pod
	set_replicas 2
	await_a_leader_and_a_standby
}

a_leader_that_cannot_renew_exits_in_time() {
	local leader renewed ended
	leader=$(leader_pod)
	in_system get role/runnel-operator -o yaml | sed '/^  resourceVersion:/d' >"$work/role.yaml"
	in_system delete role/runnel-operator
	eventually prints 1 container "$leader" lastState.terminated.exitCode
	prints "*lost the Lease*not renewed in time*forbidden*" \
		container "$leader" lastState.terminated.message
	renewed=$(date -d "$(lease renewTime)" +%s)
	ended=$(date -d "$(container "$leader" lastState.terminated.finishedAt)" +%s)
	((ended - renewed < lease_seconds))

	in_system create -f "$work/role.yaml"
	a_deleted_child_comes_back
}
