#!/bin/sh
# Releases an image to member1 and then everywhere, and reverts it if either gate does not pass.
# Gates are in kubectl's current cluster, and Karmada's objects in that of $KARMADA_KUBECONFIG.
# Exits 0 if the image is released, and 1 if not.
set -eu

image=${1:?usage: release.sh IMAGE}
: "${KARMADA_KUBECONFIG:?set it to the kubeconfig of the Karmada control plane}"

karmada() { kubectl --kubeconfig "$KARMADA_KUBECONFIG" "$@"; }
push() { karmada -n shop set image deployment/web "app=$1"; }
suspension() { karmada -n shop patch propagationpolicy web --type merge -p "{\"spec\": {\"suspension\": $1}}"; }

# passes GATE IMAGE. The patch raises the gate's generation, so kubectl skips the verdict before it.
passes() {
	kubectl -n shop patch rolloutgate "$1" --type merge \
		-p "{\"spec\": {\"expect\": {\"images\": [\"$2\"]}, \"retry\": \"$(date +%s)-$$\"}}" &&
		kubectl -n shop wait "rolloutgate/$1" --for=condition=Decided --timeout=20m &&
		[ "$(kubectl -n shop get rolloutgate "$1" -o jsonpath='{.status.phase}')" = Passed ]
}

roll_out() {
	push "$1" && passes web-canary "$1" && suspension null && passes web-everywhere "$1"
}

previous=$(karmada -n shop get deployment web -o jsonpath='{.spec.template.spec.containers[?(@.name=="app")].image}')
binding=$(karmada -n shop get resourcebinding.work.karmada.io web-deployment \
	-o jsonpath='{.metadata.labels.resourcebinding\.karmada\.io/permanent-id}')

# Nothing orders a policy edit before a template edit, so wait until the later members are really held.
suspension '{"dispatchingOnClusters": {"clusterNames": ["member2", "member3"]}}'
for member in member2 member3; do
	karmada -n "karmada-es-$member" wait work.work.karmada.io -l "resourcebinding.karmada.io/permanent-id=$binding" \
		--for=condition=Dispatching=False --timeout=2m
done

if roll_out "$image"; then
	echo "released $image"
	exit 0
fi

# A resumed member jumps to the newest template, so the revert must come before the suspension is lifted.
kubectl -n shop get rolloutgate web-canary web-everywhere >&2 || true
if roll_out "$previous"; then
	echo "$image did not pass; reverted to $previous" >&2
else
	echo "$image did not pass, nor did the revert to $previous; members may still be suspended" >&2
fi
exit 1
